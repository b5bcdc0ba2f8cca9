mod demo;
mod inputs;
mod outputs;
mod own_tables;
mod real_rpd;
mod rpd_dialects;
mod rpd_files;
