//! Why a game cannot start or go on.

use std::io;

use senet_proto::codec::EncodeError;
use senet_proto::game::SetupError;
use senet_proto::room::{EndReason, LabelError};
use senet_proto::{ConfigError, EnableError};

use crate::{BindError, ServiceError};

/// Why a game cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GameError {
    /// This machine is out of the game, or never got in.
    #[error(transparent)]
    Ended(#[from] EndReason),
    /// A field of the input is outside what its attributes allow.
    #[error("the input cannot be sent: {0}")]
    Input(#[from] EncodeError),
    /// A setting is out of range.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The room's name cannot be one.
    #[error("the room's name {0}")]
    Name(#[from] LabelError),
    /// The host's settings are out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The host could not be made.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// The host could not be made to encrypt.
    #[error(transparent)]
    Encryption(#[from] EnableError),
    /// The socket failed.
    #[error(transparent)]
    Service(#[from] ServiceError),
    /// The system refused something, or a name has no address.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A rollback game cannot go on.
    #[cfg(feature = "lockstep")]
    #[error(transparent)]
    Rollback(#[from] senet_proto::game::RollbackError),
}
