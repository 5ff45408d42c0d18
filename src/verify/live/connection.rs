//! Serving one connection from the agent: it is passed on to the gateway, or it is refused.
//!
//! The proxy does not open TLS. Of an encrypted request it sees only the host and the size.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread,
    time::Duration,
};

use url::Url;

use super::{
    PROMPT_PADDING,
    proxy::ProxyState,
    traffic::{Progress, is_prompt_for},
};
use crate::{
    sys::http::{MessageHead, PROXY_AUTHORIZATION},
    wire::Protocol,
};

const TUNNEL_IS_OPEN: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";
const NEEDS_PASSWORD: &str =
    "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"ccs\"";
/// Agents take a 401 or a 403 for a bad key, and some remember that after the run.
const REFUSED: &str = "400 Stopped by ccs verify";
const NO_CONNECTION: &str = "502 Bad Gateway";
const DRAIN_TIME: Duration = Duration::from_secs(1);

/// A TLS record starts with its type, two bytes of version and two bytes of length.
const TLS_HEADER_BYTES: usize = 5;
const TLS_HANDSHAKE: u8 = 22;
const TLS_APPLICATION_DATA: u8 = 23;

type Reader<'a> = BufReader<&'a TcpStream>;

pub(super) fn serve(client: &TcpStream, state: &ProxyState) -> io::Result<()> {
    let mut from_client = BufReader::new(client);
    let head = MessageHead::read(&mut from_client)?;
    if head.header(PROXY_AUTHORIZATION) != Some(state.authorization.as_bytes()) {
        return send_error(client, NEEDS_PASSWORD);
    }
    if head.method() != "CONNECT" {
        let url = parse_url(head.target())?;
        return serve_request(from_client, head, &url, state);
    }

    // Node's agents also send unencrypted requests through a tunnel. The first byte tells which
    // kind this is. No connection leaves this machine before that.
    let authority = head.target();
    from_client.get_mut().write_all(TUNNEL_IS_OPEN)?;
    if from_client.fill_buf()?.first() == Some(&TLS_HANDSHAKE) {
        let url = parse_url(&format!("https://{authority}"))?;
        return serve_tls(from_client, &url, state);
    }
    let inner_head = MessageHead::read(&mut from_client)?;
    let url = parse_url(&format!("http://{authority}{}", inner_head.target()))?;
    serve_request(from_client, inner_head, &url, state)
}

fn parse_url(text: &str) -> io::Result<Url> {
    Url::parse(text).map_err(io::Error::other)
}

fn send_error(mut client: &TcpStream, status: &str) -> io::Result<()> {
    let reply = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    client.write_all(reply.as_bytes())?;
    client.shutdown(Shutdown::Write)?;
    // Closing a socket with unread bytes resets it, and the client would lose the reply.
    client.set_read_timeout(Some(DRAIN_TIME))?;
    io::copy(&mut client, &mut io::sink())?;
    Ok(())
}

/// Whether `url` is on the gateway's origin. Any other origin is recorded.
fn check_origin(url: &Url, state: &ProxyState) -> bool {
    if url.origin() == state.gateway.api_url.origin() {
        return true;
    }
    let origin = url.origin().ascii_serialization();
    log::debug!("the proxy refused a connection to {origin}");
    state.traffic().add_refused(&origin);
    false
}

/// Registers a new connection to the gateway, or records why there is none.
fn check_connected(
    result: io::Result<TcpStream>,
    state: &ProxyState,
) -> io::Result<Arc<TcpStream>> {
    if let Err(error) = &result {
        state.traffic().connect_error = Some(error.to_string());
    }
    state.register(result?)
}

/// Serves one unencrypted request. The connection then closes, so that no request goes unchecked.
fn serve_request(
    mut from_client: Reader,
    mut head: MessageHead,
    url: &Url,
    state: &ProxyState,
) -> io::Result<()> {
    let client = *from_client.get_ref();
    let is_on_gateway = check_origin(url, state);
    let is_prompt = head.method() == "POST" && Protocol::split_route(url.path()).is_some();
    if is_prompt && !is_prompt_for(&state.gateway.api_url, url) {
        state.traffic().add_misrouted(url);
        return send_error(client, REFUSED);
    }
    // A request in this form for an https URL would leave this machine unencrypted.
    if !is_on_gateway || url.scheme() != "http" {
        return send_error(client, REFUSED);
    }

    head.remove_header(PROXY_AUTHORIZATION);
    head.remove_header("Proxy-Connection");
    head.set_header("Connection", "close");
    let Ok(gateway) = check_connected(state.gateway.route.send_head(head, url), state) else {
        return send_error(client, NO_CONNECTION);
    };
    if is_prompt {
        state.traffic().advance(Progress::Sent);
    }
    copy_both_ways(
        [client, &gateway],
        || io::copy(&mut from_client, &mut &*gateway).map(drop),
        || copy_reply(&gateway, client, is_prompt, state),
    )
}

fn copy_reply(
    gateway: &TcpStream,
    mut client: &TcpStream,
    is_for_prompt: bool,
    state: &ProxyState,
) -> io::Result<()> {
    let mut from_gateway = BufReader::new(gateway);
    let mut head = MessageHead::read(&mut from_gateway)?;
    while matches!(head.status(), Some(100..200)) {
        head.write_to(client)?;
        head = MessageHead::read(&mut from_gateway)?;
    }
    if is_for_prompt && head.is_success() {
        state.traffic().advance(Progress::Answered);
    }
    head.set_header("Connection", "close");
    head.write_to(client)?;
    io::copy(&mut from_gateway, &mut client)?;
    Ok(())
}

fn serve_tls(mut from_client: Reader, url: &Url, state: &ProxyState) -> io::Result<()> {
    if !check_origin(url, state) {
        return Ok(());
    }
    let client = *from_client.get_ref();
    let gateway = check_connected(state.gateway.route.open_tunnel(), state)?;
    let note_request = |size| {
        // A request for the model list, or for anything else without the prompt, is smaller.
        if size >= PROMPT_PADDING {
            state.traffic().advance(Progress::Sent);
        }
    };
    let note_reply = |_| {
        let mut traffic = state.traffic();
        if traffic.progress == Progress::Sent {
            traffic.advance(Progress::Answered);
        }
    };
    copy_both_ways(
        [client, &gateway],
        || copy_records(&mut from_client, &*gateway, note_request),
        || copy_records(&*gateway, client, note_reply),
    )
}

/// Copies TLS records, and gives `on_data` the size of each that has application data.
fn copy_records(
    mut source: impl Read,
    mut sink: impl Write,
    mut on_data: impl FnMut(usize),
) -> io::Result<()> {
    loop {
        let mut header = [0; TLS_HEADER_BYTES];
        match source.read_exact(&mut header) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            result => result?,
        }
        let [record_type, _, _, high, low] = header;
        let size = usize::from(u16::from_be_bytes([high, low]));
        let mut record = header.to_vec();
        record.resize(TLS_HEADER_BYTES + size, 0);
        source.read_exact(&mut record[TLS_HEADER_BYTES..])?;
        if record_type == TLS_APPLICATION_DATA {
            on_data(size);
        }
        sink.write_all(&record)?;
    }
}

/// Runs both directions at once. The end of either one ends the connection.
fn copy_both_ways(
    sockets: [&TcpStream; 2],
    to_gateway: impl FnOnce() -> io::Result<()> + Send,
    to_client: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let close = || {
        for socket in sockets {
            // The other side may have closed it already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            if let Err(error) = to_gateway() {
                log::debug!("a request through the proxy was cut off: {error}");
            }
            close();
        })?;
        let result = to_client();
        close();
        result
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_records_are_copied_as_they_are_and_only_data_is_counted() {
        let records: &[u8] = b"\x16\x03\x01\0\x03abc\x17\x03\x03\0\x02de";
        let mut copied = Vec::new();
        let mut sizes = Vec::new();
        copy_records(records, &mut copied, |size| sizes.push(size)).unwrap();
        assert_eq!(copied, records);
        assert_eq!(sizes, [2]);
    }
}
