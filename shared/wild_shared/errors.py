"""Failures that a user can act on. Each message is one line that names the cause and the remedy.

WildError
├── InputError          a file or value that cannot be used
│   ├── VideoError
│   ├── ModelError
│   ├── LabelError
│   └── ResultError
├── DeviceError         no OpenCL device can do the work
├── ServerError         the coordinator is unreachable or refused
└── Cancelled           the caller asked for the work to stop
"""


class WildError(Exception):
    """Base of every error that Wildgrid raises on purpose."""


class InputError(WildError):
    """A file or value that cannot be used."""


class VideoError(InputError):
    """A video, picture or slice that cannot be read."""


class ModelError(InputError):
    """A file that is not a usable Wildgrid model."""


class LabelError(InputError):
    """Boxes, presence ranges or crops that cannot be trained on."""


class ResultError(InputError):
    """A scan result that is malformed or answers another question."""


class DeviceError(WildError):
    """No OpenCL device can do the work."""


class ServerError(WildError):
    """The coordinator is unreachable or refused a request."""


class Cancelled(WildError):
    """The caller asked for the work to stop."""
