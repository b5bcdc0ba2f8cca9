mod demo;
mod real_rpd;
