"""Words, figures and pages from finished results. Nothing is fitted here."""
