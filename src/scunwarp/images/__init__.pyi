from . import formats as formats
from .encoding import encode_image as encode_image
from .encoding import save as save
from .loading import ImageLike as ImageLike
from .loading import load as load
from .loading import load_frames as load_frames
from .picture import Picture as Picture
