"""The commands and files of other tools, translated into our benchmark."""
