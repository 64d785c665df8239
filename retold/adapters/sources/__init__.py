"""Opens the sources that `RETOLD_SOURCES` defines, with the libraries that decode their binary formats."""
