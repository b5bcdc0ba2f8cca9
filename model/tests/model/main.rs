mod assembly;
mod lookups;
