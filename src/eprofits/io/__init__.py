"""Sources and sinks: files, databases and data frames. Nothing here knows of churn.

To read, start at ``_source.Source``. It gives the ``RawTable`` and the ``Table`` of ``_tables``.
"""
