//! Calls a compiled library through its generated header, from which build.sh makes declarations.

use std::{ffi::CStr, ptr};

#[allow(warnings)]
mod c {
    include!(env!("BINDINGS"));
}

/// One copy of the model's state. `&mut` sees to it that it serves one call at a time.
struct Tally(*mut c::thunderc_instance);

/// Gives a function its context, and turns a failure into an error.
fn call(function: impl FnOnce(&mut c::thunderc_context) -> c::thunderc_status) -> Result<(), String> {
    let mut context = unsafe { c::tally_context() };
    if function(&mut context) == c::THUNDERC_OK as c::thunderc_status {
        return Ok(());
    }
    Err(unsafe { CStr::from_ptr(context.message.as_ptr()) }.to_string_lossy().into())
}

impl Tally {
    fn new() -> Result<Self, String> {
        let mut instance = ptr::null_mut();
        call(|context| unsafe { c::tally_create(&mut instance, context) })?;
        Ok(Self(instance))
    }

    fn add(&mut self, rows: &[[f32; 4]]) -> Result<f32, String> {
        let (count, mut sum) = (rows.len() as i64, 0.0);
        call(|context| unsafe { c::tally_call_add(count, rows.as_ptr().cast(), &mut sum, self.0, context) })?;
        Ok(sum)
    }

    fn mean(&mut self) -> Result<f32, String> {
        let mut mean = 0.0;
        call(|context| unsafe { c::tally_call_mean(&mut mean, self.0, context) })?;
        Ok(mean)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        unsafe { c::tally_destroy(self.0) }
    }
}

fn main() -> Result<(), String> {
    let mut tally = Tally::new()?;
    println!("sum: {}", tally.add(&[[1.0, 2.0, 3.0, 4.0]])?);
    println!("sum: {}", tally.add(&[[1.0; 4], [2.0; 4]])?);
    println!("error: {}", tally.add(&[[0.0; 4]; 100]).unwrap_err());
    println!("mean: {}", tally.mean()?);
    Ok(())
}
