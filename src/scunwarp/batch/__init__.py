"""Run one job on many files, in this process or on Ray. These modules import torch only when there is work to do."""
