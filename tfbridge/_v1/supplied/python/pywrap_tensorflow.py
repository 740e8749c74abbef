"""Classes that have left TensorFlow's one native module for modules of their own."""

from tfbridge._v1.upstream import upstream

__all__ = ["EventsWriter"]

_events = upstream("python.client._pywrap_events_writer") or upstream(
    "python._pywrap_events_writer"
)
EventsWriter = _events.EventsWriter
