"""Constants that several packages share. This module imports nothing."""

HIGH_CONFIDENCE_THRESHOLD = 0.8  # below this confidence, the user should check the result
LUMA_WEIGHTS = 0.299, 0.587, 0.114  # of red, green and blue (ITU-R BT.601)
