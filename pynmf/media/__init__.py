"""Video files, GIFs, TIFF stacks and folders of images, as arrays of grey frames."""

from pynmf.media._face import REGIONS, NoFaceError
from pynmf.media._finder import find_face, find_faces
from pynmf.media._read import Video, read_video
from pynmf.media._source import Box, VideoError

__all__ = [
    "REGIONS",
    "Box",
    "NoFaceError",
    "Video",
    "VideoError",
    "find_face",
    "find_faces",
    "read_video",
]
