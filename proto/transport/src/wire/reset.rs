//! The two datagrams by which a client learns that its server no longer knows it.
//!
//! Both belong to no connection, so they have no checksum, compression or envelope. They are equally
//! long, so answering amplifies nothing.

use super::NO_SLOT;
use super::command::kind::EXTENSION;
use super::cursor::{Fields, Reader};
use super::extension::Extension;

/// A client's question whether the server knows a connection, or the answer that it does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Query {
    pub(crate) is_reset: bool,
    /// What the server and the client call the connection.
    pub(crate) server_id: u16,
    pub(crate) client_id: u16,
    pub(crate) connect_id: u32,
    /// Someone who has not seen the question cannot answer it.
    pub(crate) nonce: u32,
}

impl Query {
    pub(crate) const LEN: usize = 18;

    fn start(is_reset: bool) -> [u8; 6] {
        let ([high, low], kind) = (
            NO_SLOT.to_be_bytes(),
            if is_reset {
                Extension::RESET
            } else {
                Extension::QUERY
            },
        );
        [high, low, EXTENSION, kind, 0, 12]
    }

    pub(crate) fn parse(datagram: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(datagram);
        let start: [u8; 6] = reader.array().ok()?;
        let is_reset = [false, true]
            .into_iter()
            .find(|&is_reset| start == Self::start(is_reset))?;
        let (server_id, client_id) = (reader.u16().ok()?, reader.u16().ok()?);
        Some(Self {
            is_reset,
            server_id,
            client_id,
            connect_id: reader.u32().ok()?,
            nonce: reader.u32().ok()?,
        })
    }

    /// Writes it at the front of `buffer`, and returns its length.
    pub(crate) fn emit(self, buffer: &mut [u8]) -> Option<usize> {
        let mut fields = Fields::new(buffer.get_mut(..Self::LEN)?);
        fields
            .array(Self::start(self.is_reset))
            .u16(self.server_id)
            .u16(self.client_id)
            .words(&[self.connect_id, self.nonce]);
        Some(Self::LEN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_and_its_reset_have_their_golden_bytes() {
        for (is_reset, kind) in [(false, "06"), (true, "07")] {
            let query = Query {
                is_reset,
                server_id: 0x102,
                client_id: 0x304,
                connect_id: 0x0506_0708,
                nonce: 9,
            };
            let mut bytes = [0; Query::LEN];
            query.emit(&mut bytes);
            assert_eq!(
                hex::encode(bytes),
                std::format!("0fff0d{kind}000c010203040506070800000009")
            );
            assert_eq!(Query::parse(&bytes), Some(query));
        }
    }
}
