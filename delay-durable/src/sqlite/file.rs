//! Opening the file: recognising it, creating it, and explaining what SQLite reports about it.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::{Error, Result};

/// "DlyQ", in the header of every store.
const APPLICATION_ID: i32 = 0x446c_7951;
const FORMAT: i32 = 1;

/// Short, because a busy writer in another process leaves only short gaps between its commits.
const LOCK_POLL: Duration = Duration::from_micros(250);
/// About 30 s in all.
const LOCK_POLLS: i32 = 100_000;

/// A 16 MiB cache, and a checkpoint when the log reaches 64 MiB. A larger cache is slower, because
/// SQLite walks all of it after each commit that split a page.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -16384;
    PRAGMA wal_autocheckpoint = 32768;
    PRAGMA journal_size_limit = 83886080;
    PRAGMA temp_store = MEMORY;
";

/// Opens the store for writing. Anything but a store of a known format is left as it was.
pub(super) fn open(path: &Path, create: bool) -> Result<Connection> {
    let no_store = || Error::NoStore(path.display().to_string());
    match path.metadata() {
        Ok(file) if file.is_dir() => {
            return Err(Error::Invalid(format!(
                "{} is a directory; name a file for the store",
                path.display()
            )));
        }
        // SQLite takes a file of one byte for an empty one.
        Ok(file) if file.len() == 1 => return Err(foreign(path)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && !create => {
            return Err(no_store());
        }
        _ => {}
    }
    let explain = |error| explain(path, &error);
    let flags = if create {
        OpenFlags::SQLITE_OPEN_CREATE
    } else {
        OpenFlags::empty()
    };
    let db = connect(path, flags).map_err(explain)?;
    // Closing would otherwise fold another program's write-ahead log into its file.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .map_err(explain)?;
    let mut contents = recognise(&db).map_err(explain)?;
    if contents == Contents::Nothing && create {
        contents = initialise(&db).map_err(explain)?;
    }
    match contents {
        Contents::Store(FORMAT) => {}
        Contents::Nothing => return Err(no_store()),
        Contents::Store(format) if format > FORMAT => {
            return Err(Error::Refused(format!(
                "{} has format {format}, and this release reads up to format {FORMAT}; upgrade to open it",
                path.display()
            )));
        }
        _ => return Err(foreign(path)),
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)
        .map_err(explain)?;
    // A copy made by VACUUM INTO is not in this mode.
    use_write_ahead_log(&db).map_err(explain)?;
    db.execute_batch(SETTINGS).map_err(explain)?;
    Ok(db)
}

pub(super) fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let mut db = Connection::open_with_flags(
        path,
        flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    db.busy_handler(Some(wait_for_lock))?;
    // Otherwise SQLite plans a statement again whenever a bound value changes.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.set_prepared_statement_cache_capacity(64);
    Ok(db)
}

fn wait_for_lock(polls: i32) -> bool {
    std::thread::sleep(LOCK_POLL);
    polls < LOCK_POLLS
}

#[derive(PartialEq)]
enum Contents {
    Nothing,
    Store(i32),
    Foreign,
}

fn recognise(db: &Connection) -> rusqlite::Result<Contents> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT * FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    Ok(match db.query_row(sql, [], |row| row.try_into())? {
        (0, 0, false) => Contents::Nothing,
        (APPLICATION_ID, format, _) => Contents::Store(format),
        _ => Contents::Foreign,
    })
}

/// Creates the tables, unless another process gets there first.
fn initialise(db: &Connection) -> rusqlite::Result<Contents> {
    // A commit changes a few bytes in each of its pages, so half the usual size syncs sooner.
    db.pragma_update(None, "page_size", 2048)?;
    use_write_ahead_log(db)?;
    db.execute_batch("BEGIN IMMEDIATE")?;
    if recognise(db)? == Contents::Nothing {
        db.execute_batch(include_str!("schema.sql"))?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
        db.pragma_update(None, "user_version", FORMAT)?;
    }
    db.execute_batch("COMMIT")?;
    recognise(db)
}

fn use_write_ahead_log(db: &Connection) -> rusqlite::Result<()> {
    // When two processes switch at once, SQLite fails one without asking the busy handler.
    let mut polls = 0;
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && wait_for_lock(polls) =>
            {
                polls += 1000
            }
            result => return result,
        }
    }
}

fn foreign(path: &Path) -> Error {
    Error::Refused(format!(
        "{} is not a delay-durable store, or its header is damaged; it was left untouched",
        path.display()
    ))
}

pub(super) fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let detail = format!("{}: {error}", path.display());
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => foreign(path),
        Some(ErrorCode::DiskFull) => Error::Full(detail),
        Some(ErrorCode::SystemIoFailure) if is_failed_write(error) => Error::Unavailable(format!(
            "{detail}; the disk may be full, or a quota or file size limit reached"
        )),
        Some(ErrorCode::DatabaseBusy) => Error::Unavailable(format!("{detail} by another process")),
        Some(ErrorCode::CannotOpen) => Error::Invalid(format!(
            "cannot open {}: check that its directory exists and that you may write to both",
            path.display()
        )),
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => Error::Refused(detail),
        // The last two are a missing table or column, and a value of the wrong type.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown)
        | None => Error::Corrupt(detail),
        Some(_) => Error::Unavailable(detail),
    }
}

/// SQLite reports only some ways of running out of space as a full disk.
fn is_failed_write(error: &rusqlite::Error) -> bool {
    let code = error.sqlite_error().map(|error| error.extended_code);
    matches!(
        code,
        Some(ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_FSYNC)
    )
}
