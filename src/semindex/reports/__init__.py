"""HTML reports of evaluations and comparisons. They require the extra `compare`."""

from semindex.utils.extras import require_extra

require_extra("compare")  # before a module of this package can raise a bare ImportError
