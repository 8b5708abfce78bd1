//! A server that speaks TLS, with certificates made by the `openssl` program.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::Server;
use crate::server::free_port;

/// A server that demands a client certificate on its TLS port.
#[derive(Debug)]
pub struct TlsServer {
    /// The server. Its own port is plain, for setting it up.
    pub server: Server,
    /// The port that speaks TLS, with a certificate for 127.0.0.1.
    pub tls_port: u16,
    folder: TempDir,
}

impl TlsServer {
    /// Makes an authority and one certificate for both ends, and starts the server.
    pub fn start() -> Self {
        let folder = TempDir::new().expect("create a folder for certificates");
        let issue = |arguments: &str| {
            let common = "req -x509 -nodes -days 2 -newkey rsa:2048";
            let output = Command::new("openssl")
                .args(common.split(' ').chain(arguments.split(' ')))
                .current_dir(folder.path())
                .output()
                .expect("run openssl, which must be on PATH");
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
        };
        issue("-subj /CN=authority -keyout ca.key -out ca.pem");
        issue(
            "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );

        let mut tls_port = 0;
        let server = Server::start_with(&[], |_| {
            tls_port = free_port();
            format!(
                "appendonly yes\ntls-port {tls_port}\ntls-ca-cert-file \"{0}/ca.pem\"\n\
                 tls-cert-file \"{0}/leaf.pem\"\ntls-key-file \"{0}/leaf.key\"",
                folder.path().display()
            )
        });
        Self {
            server,
            tls_port,
            folder,
        }
    }

    /// The path of `ca.pem`, `leaf.pem` or `leaf.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
