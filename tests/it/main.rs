//! Every integration test, in one binary to keep linking short.

mod browser;
mod calibration;
mod check;
mod compare;
mod data;
mod engine;
mod engines;
mod fitted;
mod hub;
mod imports;
mod jevbench;
mod label;
mod limits;
mod pictures;
mod published;
mod questions;
mod remote;
mod report;
mod report_pages;
mod run;
mod serve;
mod synthetic;
mod tables;
mod terminal;
