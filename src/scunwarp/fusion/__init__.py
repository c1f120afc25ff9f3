"""Sub-pixel registration of several images of one screen, and their fusion into one."""
