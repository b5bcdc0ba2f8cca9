mod assembly;
mod lookups;
mod packing;
