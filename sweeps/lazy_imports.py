"""Python's lazy imports for the large libraries, of which a command uses only a small part."""

import sys


def import_lazily(*libraries: str) -> None:
    """From now on, these libraries and our own code import a module only when they first use it.

    This changes the whole process, so it is only for processes that are ours. It suits a library only if
    that never imports a module just for its side effects, as pandas, Alembic and MLflow's server do.
    """
    # Our own packages are included, or the filter would override their `lazy` keywords.
    packages = {"nncore", "sweeps", *libraries}

    def is_lazy(importer: str | None, *_imported: object) -> bool:
        name = importer or ""
        # A generated protobuf module imports those that it depends on, to have them registered.
        return name.partition(".")[0] in packages and not name.endswith("_pb2")

    sys.set_lazy_imports_filter(is_lazy)
    sys.set_lazy_imports("all")
