"""The options of an analysis that the command and the workbench offer for a monitor."""

from retentate.declared.forms import ANALYSES

# By the monitor's type.
LIMITS = {
    kind: [
        own
        for own in ANALYSES[rpc].options
        if own.keyword.endswith(("_limit", "_trigger")) or own.keyword.startswith("baseline")
    ]
    for kind, rpc in (("plant", "AnalysePlant"), ("ro", "NormaliseRo"))
}
