"""INEP's yearly ENEM download: its files, booklets, forms and microdata."""
