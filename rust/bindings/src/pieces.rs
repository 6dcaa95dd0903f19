//! A model's bytes, handed to Python or taken from it a piece at a time.

use std::io::{self, BufReader, BufWriter, Read, Write};

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use wakeful_core::snapshot::Saved;

use crate::calls::OrRaise;

const PIECE: usize = 1 << 20;

/// A Python callable, and what it raised.
struct Callable<'py> {
    call: Bound<'py, PyAny>,
    error: Option<PyErr>,
}

impl Callable<'_> {
    fn noting(&mut self, outcome: PyResult<usize>) -> io::Result<usize> {
        outcome.map_err(|error| {
            self.error.get_or_insert(error);
            io::ErrorKind::Other.into()
        })
    }
}

impl Write for Callable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE)];
        self.noting(self.call.call1((piece,)).map(|_| piece.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Callable<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let outcome = self.call.call1((bytes.len(),)).and_then(|piece| {
            let piece = PyBuffer::<u8>::get(&piece)?;
            let size = piece.item_count().min(bytes.len());
            piece.copy_to_slice(self.call.py(), &mut bytes[..size]).map(|()| size)
        });
        self.noting(outcome)
    }
}

/// `write` is as a file's.
pub fn write(model: &impl Saved, write: Bound<PyAny>) -> PyResult<()> {
    let mut writer = BufWriter::with_capacity(PIECE, Callable { call: write, error: None });
    let outcome = model.write_to(&mut writer).or_raise().and_then(|()| Ok(writer.flush()?));
    writer.into_parts().0.error.map_or(outcome, Err)
}

/// `read` is as a file's: it gives at most so many bytes, and none only at the end.
pub fn read<T: Saved>(read: Bound<PyAny>) -> PyResult<T> {
    let mut reader = BufReader::with_capacity(PIECE, Callable { call: read, error: None });
    let outcome = T::read_from(&mut reader).or_raise();
    reader.into_inner().error.map_or(outcome, Err)
}
