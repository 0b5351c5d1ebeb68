"""Sources and sinks: files, frames and engines. Nothing here knows of churn."""
