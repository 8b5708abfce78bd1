//! A TCP server with its own event loop, which drops connections that stay silent.
//!
//! It listens on loopback, connects two clients to itself, and ends when both have been dropped.
//!
//! `cargo run -p delay-core --example idle_connections`

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use delay_wheel::{DelayMap, Time};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

const IDLE_TIMEOUT: Duration = Duration::from_millis(300);
const LISTENER: Token = Token(0);

fn main() -> io::Result<()> {
    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    let address = listener.local_addr()?;
    let clients = [0, 5].map(|pings| thread::spawn(move || client(address, pings)));
    serve(listener, clients.len())?;
    clients
        .into_iter()
        .try_for_each(|client| client.join().expect("a client does not panic"))
}

/// Serves until `expected` connections have come and gone.
fn serve(mut listener: TcpListener, expected: usize) -> io::Result<()> {
    let start = Instant::now();
    let clock = || Time::ZERO + start.elapsed();
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(64));
    poll.registry()
        .register(&mut listener, LISTENER, Interest::READABLE)?;

    // The map owns the sockets, so a connection and its timer cannot get out of step.
    let mut connections = DelayMap::new();
    let mut accepted = 0;
    while accepted < expected || !connections.is_empty() {
        let timeout = connections
            .next_wakeup()
            .map(|at| at.saturating_duration_since(clock()));
        match poll.poll(&mut events, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            polled => polled?,
        }
        let now = clock();
        for token in events.iter().map(|event| event.token()) {
            if token == LISTENER {
                while let Some((mut socket, _)) = unless_blocked(listener.accept())? {
                    accepted += 1;
                    poll.registry()
                        .register(&mut socket, Token(accepted), Interest::READABLE)?;
                    connections.schedule(Token(accepted), now, IDLE_TIMEOUT, socket);
                }
            } else if connections
                .get_mut(&token)
                .is_some_and(is_open_after_reading)
            {
                connections.refresh(&token, now);
            } else {
                connections.cancel(&token);
            }
        }
        while let Some((_token, idle_socket)) = connections.pop_due(now) {
            drop(idle_socket);
        }
    }
    Ok(())
}

fn is_open_after_reading(socket: &mut TcpStream) -> bool {
    matches!(unless_blocked(io::copy(socket, &mut io::sink())), Ok(None))
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

fn client(server: SocketAddr, pings: u32) -> io::Result<()> {
    let start = Instant::now();
    let mut socket = std::net::TcpStream::connect(server)?;
    for _ in 0..pings {
        thread::sleep(IDLE_TIMEOUT / 3);
        socket.write_all(b"ping\n")?;
    }
    socket.read_to_end(&mut Vec::new())?;
    println!(
        "the client that sent {pings} pings was dropped after {:.0?}",
        start.elapsed()
    );
    Ok(())
}
