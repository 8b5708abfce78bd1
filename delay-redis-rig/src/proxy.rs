//! A TCP proxy that breaks connections on request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::Server;

/// How a connection breaks.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// Both ends see it close.
    Close,
    /// It stays open and carries nothing.
    Silence,
}

/// Stands between clients and one server.
#[derive(Debug)]
pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Debug, Default)]
struct Shared {
    pipes: Mutex<Vec<Arc<Pipe>>>,
    next_reply: Mutex<Option<Cut>>,
    lost_replies: AtomicUsize,
    requests: AtomicUsize,
    outage: AtomicBool,
    stopped: AtomicBool,
}

#[derive(Debug)]
struct Pipe {
    client: TcpStream,
    server: TcpStream,
    silent: AtomicBool,
    subscriber: AtomicBool,
    awaits_script: AtomicBool,
}

impl Proxy {
    /// Listens on a free loopback port, and forwards to `server`.
    pub fn start(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let port = listener.local_addr().expect("read the proxy's port").port();
        let proxy = Self {
            port,
            shared: Arc::default(),
        };
        let (shared, server_port) = (Arc::clone(&proxy.shared), server.port());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.stopped.load(SeqCst) {
                    break;
                }
                if let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) {
                    shared.join(client, server);
                }
            }
        });
        proxy
    }

    /// `redis://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Lets the next script run, then breaks its connection instead of passing the reply on.
    pub fn lose_next_reply(&self, cut: Cut) {
        *self.shared.next_reply.lock().unwrap() = Some(cut);
    }

    /// How many replies [`lose_next_reply`](Self::lose_next_reply) has lost so far.
    pub fn lost_replies(&self) -> usize {
        self.shared.lost_replies.load(SeqCst)
    }

    /// Breaks the connections that have subscribed to a channel, and counts them.
    pub fn cut_subscribers(&self, cut: Cut) -> usize {
        let pipes = self.shared.pipes.lock().unwrap();
        let subscribers = pipes
            .iter()
            .filter(|pipe| pipe.subscriber.swap(false, SeqCst));
        subscribers.map(|pipe| pipe.cut(cut)).count()
    }

    /// Silences every connection for good, and new ones too until [`recover`](Self::recover).
    pub fn go_silent(&self) {
        self.shared.outage.store(true, SeqCst);
        self.shared.cut_all(Cut::Silence);
    }

    /// Lets new connections work again.
    pub fn recover(&self) {
        self.shared.outage.store(false, SeqCst);
    }

    /// How many bursts of bytes clients have sent: one for each round trip of small requests.
    pub fn requests(&self) -> usize {
        self.shared.requests.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        // Wakes the accepting thread, which then sees the flag.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        self.shared.cut_all(Cut::Close);
    }
}

impl Shared {
    fn join(self: &Arc<Self>, client: TcpStream, server: TcpStream) {
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let mut pipes = self.pipes.lock().unwrap();
        let pipe = Arc::new(Pipe {
            client,
            server,
            silent: AtomicBool::new(self.outage.load(SeqCst)),
            subscriber: AtomicBool::new(false),
            awaits_script: AtomicBool::new(false),
        });
        // A pipe that no thread holds has ended.
        pipes.retain(|pipe| Arc::strong_count(pipe) > 1);
        pipes.push(Arc::clone(&pipe));
        for direction in [Self::carry_requests, Self::carry_replies] {
            let (shared, pipe) = (Arc::clone(self), Arc::clone(&pipe));
            thread::spawn(move || direction(&shared, &pipe));
        }
    }

    fn carry_requests(&self, pipe: &Pipe) {
        pipe.carry(&pipe.client, &pipe.server, |bytes| {
            let has = |word: &[u8]| bytes.windows(word.len()).any(|window| window == word);
            self.requests.fetch_add(1, SeqCst);
            pipe.subscriber.fetch_or(has(b"SSUBSCRIBE"), SeqCst);
            pipe.awaits_script.fetch_or(has(b"\r\nEVAL"), SeqCst);
        });
        // The client has gone, so a silence has nobody left to deceive.
        pipe.cut(Cut::Close);
    }

    fn carry_replies(&self, pipe: &Pipe) {
        pipe.carry(&pipe.server, &pipe.client, |bytes| {
            // An error such as NOSCRIPT means that the script has not run yet.
            if pipe.awaits_script.swap(false, SeqCst)
                && !bytes.starts_with(b"-")
                && let Some(cut) = self.next_reply.lock().unwrap().take()
            {
                self.lost_replies.fetch_add(1, SeqCst);
                pipe.cut(cut);
            }
        });
    }

    fn cut_all(&self, cut: Cut) {
        self.pipes
            .lock()
            .unwrap()
            .iter()
            .for_each(|pipe| pipe.cut(cut));
    }
}

impl Pipe {
    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream, mut inspect: impl FnMut(&[u8])) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            inspect(&buffer[..length]);
            if !self.silent.load(SeqCst) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !self.silent.load(SeqCst) {
            self.cut(Cut::Close);
        }
    }

    fn cut(&self, cut: Cut) {
        self.silent.store(true, SeqCst);
        if let Cut::Close = cut {
            let _ = (
                self.client.shutdown(Shutdown::Both),
                self.server.shutdown(Shutdown::Both),
            );
        }
    }
}
