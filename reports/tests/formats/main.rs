//! Every format, from results made up for the purpose.

mod browser;
mod comparing;
mod html;
mod sample;
mod text;
