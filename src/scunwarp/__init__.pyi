from .encoded_image import Encoded as Encoded
from .errors import ExternalToolError as ExternalToolError
from .errors import GeometryError as GeometryError
from .errors import ImageError as ImageError
from .errors import InputError as InputError
from .errors import LimitError as LimitError
from .errors import MissingExtraError as MissingExtraError
from .errors import NetworkError as NetworkError
from .errors import NotFoundError as NotFoundError
from .errors import OutputError as OutputError
from .errors import ScunwarpError as ScunwarpError
from .errors import TrainingError as TrainingError
from .errors import VideoError as VideoError
from .errors import WeightsError as WeightsError
from .errors import WeightsNotFoundError as WeightsNotFoundError
from .estimation import Estimate as Estimate
from .estimation import HomographyEstimator as HomographyEstimator
from .geometry import Homography as Homography
from .slides.extraction import Slide as Slide
from .slides.extraction import extract_slides as extract_slides
from .unwarper import Unwarper as Unwarper
from .warp_module import WarpModule as WarpModule

__version__: str
