"""The manual's site. Building it runs the worked examples, and needs no network."""

import inspect
import runpy
import tomllib
import warnings
from importlib import import_module
from pathlib import Path

from jinja2 import Template
from sphinx.util.inspect import stringify_signature
from typer.main import get_command

from eprofits.cli._commands import app as command_line

MODULES = ["eprofits", "eprofits.metrics", "eprofits.models"]
# These pages are Jinja templates, which list what the code defines.
GENERATED = ["reference/commands", "reference/results"]
_json_keys = runpy.run_path(str(Path(__file__).with_name("json_keys.py")))

project = "eprofits"
_pyproject = Path(__file__).parents[1] / "pyproject.toml"
release = tomllib.loads(_pyproject.read_text(encoding="utf-8"))["project"]["version"]

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates", "tutorials/examples"]
templates_path = ["_templates"]
default_role = "literal"
smartquotes_action = "qe"  # no dashes, which would spoil --flags
myst_enable_extensions = ["deflist"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"eprofits {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]

autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
autosummary_ignore_module_all = False
autosummary_context = {"public": {name: import_module(name).__all__ for name in MODULES}}
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # keeps the last character of a name such as curve_

sphinx_gallery_conf = {
    "examples_dirs": "tutorials/examples",
    "gallery_dirs": "tutorials/worked",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "image_srcset": ["2x"],
}


def _commands():
    """Each command's description, its arguments, and its options under their headings."""
    for name, command in get_command(command_line).commands.items():
        arguments = []
        panels = {}
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                arguments.append(parameter)
            elif not parameter.hidden:
                panels.setdefault(parameter.rich_help_panel or "Options", []).append(parameter)
        yield {"name": name, "help": command.help, "arguments": arguments, "panels": panels}


def _fill(app, name, source):
    if name in GENERATED:
        template = Template(source[0], trim_blocks=True)
        source[0] = template.render(commands=_commands(), keys=_json_keys["sections"]())


def _skip(app, what, name, member, skip, options):
    """Leave out what a class inherits from scikit-learn or from Python."""
    code = getattr(member, "fget", None) or getattr(member, "func", member)
    home = getattr(code, "__module__", None) or "builtins"
    routing = name == "get_metadata_routing" or name.endswith("_request")
    if routing or not home.startswith("eprofits"):
        return True
    return None  # autodoc decides


def _signature(app, what, name, member, options, signature, returns):
    """Show a model's settings, where autodoc would show the arguments of its ``__new__``."""
    if what == "class" and hasattr(member, "get_params"):
        return stringify_signature(inspect.signature(member), show_annotation=False), None
    return None


def setup(app):
    # An example's page shows its warnings, and needs no path of the computer that built it.
    warnings.formatwarning = lambda message, kind, *_: f"{kind.__name__}: {message}\n"
    app.connect("source-read", _fill)
    app.connect("autodoc-skip-member", _skip)
    app.connect("autodoc-process-signature", _signature)
