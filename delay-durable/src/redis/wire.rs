//! The packed fields of requests, results and records. `lua/lib/call.lua` has the notation.

use std::time::Duration;

use redis::{FromRedisValue, Value};

use crate::store::{Cursor, Rules, Stale, Timing};
use crate::{Error, Id, Result, Target, Timestamp, When};

const MAX_U48: u64 = (1 << 48) - 1;

pub(super) fn unreadable() -> Error {
    Error::Corrupt("Redis returned data that is not in this store's format".into())
}

/// Converts a reply, or a part of one.
pub(super) fn convert<T: FromRedisValue>(value: Value) -> Result<T> {
    T::from_redis_value(value).map_err(|_| unreadable())
}

/// Appends packed fields to a buffer.
pub(super) trait Pack {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self;

    fn u8(&mut self, number: u8) -> &mut Self {
        self.raw(&[number])
    }

    /// For counts and lengths that the limits of a step keep small.
    fn u16(&mut self, number: usize) -> &mut Self {
        self.raw(
            &u16::try_from(number)
                .expect("within the limits of a step")
                .to_be_bytes(),
        )
    }

    fn u32(&mut self, number: usize) -> &mut Self {
        self.raw(
            &u32::try_from(number)
                .expect("within the limits of a step")
                .to_be_bytes(),
        )
    }

    /// A larger number becomes the largest, which is no message's id and no rules' version.
    fn u48(&mut self, number: u64) -> &mut Self {
        self.raw(&number.min(MAX_U48).to_be_bytes()[2..])
    }

    fn time(&mut self, time: Timestamp) -> &mut Self {
        self.u48(time.as_millis())
    }

    /// Names are never empty, so the empty text stands for none.
    fn text(&mut self, text: Option<&str>) -> &mut Self {
        let text = text.unwrap_or_default();
        self.u16(text.len()).raw(text.as_bytes())
    }

    /// `bytes` that are empty for none, and otherwise start with a byte 1.
    fn optional(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        match bytes {
            Some(bytes) => self.u32(bytes.len() + 1).u8(1).raw(bytes),
            None => self.u32(0),
        }
    }

    fn when(&mut self, when: When) -> &mut Self {
        match when {
            When::At(time) => self.time(time).u16(u16::MAX.into()),
            When::After(delay) => {
                let micros = (delay.subsec_nanos() % 1_000_000).div_ceil(1000);
                self.time(Timestamp::floor(delay)).u16(micros as usize)
            }
        }
    }

    fn timing(&mut self, timing: Timing) -> &mut Self {
        self.when(timing.wanted)
            .time(timing.held_until)
            .u48(timing.version)
    }

    fn target(&mut self, target: &Target) -> &mut Self {
        match target {
            Target::Key(key) => self.text(Some(key)).u48(0),
            Target::Id(id) => self.text(None).u48(id.0),
        }
    }

    /// No cursor is the position before every message, as ids start at 1.
    fn cursor(&mut self, cursor: Option<Cursor>) -> &mut Self {
        match cursor {
            Some(cursor) => self.time(cursor.time).u48(cursor.id.0),
            None => self.u48(0).u48(0),
        }
    }
}

impl Pack for Vec<u8> {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}

/// Takes packed fields from the front of some bytes.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn raw(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(unreadable)
    }

    pub fn number(&mut self, width: usize) -> Result<u64> {
        Ok(self
            .raw(width)?
            .iter()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn id(&mut self) -> Result<Id> {
        self.number(6).map(Id)
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        self.number(6).map(Timestamp::from_millis)
    }

    pub fn clock(&mut self) -> Result<Duration> {
        Ok(Duration::from_millis(self.number(6)?) + Duration::from_micros(self.number(2)?))
    }

    pub fn text(&mut self) -> Result<Option<String>> {
        let length = self.number(2)? as usize;
        (length > 0).then(|| string(self.raw(length)?)).transpose()
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number(4)? as usize;
        self.raw(length)
    }

    pub fn optional(&mut self) -> Result<Option<&'a [u8]>> {
        Ok(self.bytes()?.get(1..))
    }

    pub fn rules(&mut self) -> Result<Option<Rules>> {
        let stored = self.bytes()?;
        (!stored.is_empty())
            .then(|| stored_rules(stored))
            .transpose()
    }

    pub fn stale(&mut self) -> Result<Stale> {
        Ok(Stale {
            now: self.clock()?,
            rules: self.rules()?,
        })
    }

    pub fn cursor(&mut self) -> Result<Cursor> {
        Ok(Cursor {
            time: self.time()?,
            id: self.id()?,
        })
    }

    /// Reads items until nothing is left.
    pub fn rest<T>(mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.0.is_empty() {
            items.push(item(&mut self)?);
        }
        Ok(items)
    }
}

pub(super) fn string(bytes: &[u8]) -> Result<String> {
    str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|_| unreadable())
}

pub(super) fn stored_rules(stored: &[u8]) -> Result<Rules> {
    let mut reader = Reader(stored);
    Ok(Rules {
        version: reader.number(6)?,
        bytes: reader.0.to_vec(),
    })
}
