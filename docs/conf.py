"""Sphinx settings. `docs/api.md` has the command."""

project = "sklearn_fsa"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
default_role = "literal"
html_show_copyright = False
html_theme_options = {"page_width": "1200px", "sidebar_width": "260px"}
myst_heading_anchors = 3

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,object"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"


def skip_scikit_learns(app, what, name, member, skip, options):
    """Their docstrings link into scikit-learn's manual, which would take the network to resolve."""
    return skip or (getattr(member, "__module__", None) or "").startswith("sklearn.")


def escape_shapes(app, what, name, member, options, lines):
    """In a shape such as (n_features_in_,), reStructuredText would see a link."""
    lines[:] = [line.replace("_,)", r"\_,)") for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", escape_shapes)
    app.connect("autodoc-skip-member", skip_scikit_learns)
