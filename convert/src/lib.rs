//! All knowledge of file formats: readers that fill the model, and writers that empty it.
