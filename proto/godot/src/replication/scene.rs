//! What the program declares of its scenes. None of it travels, so it must match the game's.

use crate::{Id, Script, Variant};

/// One row of a `MultiplayerSynchronizer`'s replication list.
///
/// The name is only the program's handle for it. As in the editor, it is sent on spawning too.
#[derive(Clone, Copy, Debug)]
pub struct Property {
    pub(super) name: &'static str,
    pub(super) mode: Mode,
    pub(super) on_spawn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Never,
    Always,
    OnChange,
}

impl Property {
    /// "Always": sent unreliably at every [`synchronize`](crate::Session::synchronize).
    pub const fn always(name: &'static str) -> Self {
        Self {
            name,
            mode: Mode::Always,
            on_spawn: true,
        }
    }

    /// "On Change": sent reliably when its value is new.
    pub const fn on_change(name: &'static str) -> Self {
        Self {
            mode: Mode::OnChange,
            ..Self::always(name)
        }
    }

    /// "Never": sent on spawning only.
    pub const fn spawn_only(name: &'static str) -> Self {
        Self {
            mode: Mode::Never,
            ..Self::always(name)
        }
    }

    /// With its "Spawn" box unticked.
    pub const fn without_spawn(self) -> Self {
        Self {
            on_spawn: false,
            ..self
        }
    }
}

/// The authority that the game gives a node as it enters the tree.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Owner {
    /// The server, which is Godot's default.
    Server,
    /// The peer that the scene's root is named after: `set_multiplayer_authority(name.to_int())`.
    /// The server, if the name is no id.
    NamedPeer,
    /// Whoever this function finds from the root's name and a custom spawn's argument.
    Computed(fn(&str, Variant<'_>) -> Id),
}

impl Owner {
    pub(super) fn resolve(self, name: &str, argument: Variant<'_>) -> Id {
        match self {
            Self::Server => Id::SERVER,
            Self::NamedPeer => name.parse().ok().and_then(Id::new).unwrap_or(Id::SERVER),
            Self::Computed(find) => find(name, argument),
        }
    }
}

/// A `MultiplayerSynchronizer` in a [`Scene`].
#[derive(Clone, Copy, Debug)]
pub struct Synchronizer {
    pub(super) path: &'static str,
    pub(super) properties: &'static [Property],
    pub(super) script: &'static Script,
    pub(super) owner: Option<Owner>,
}

impl Synchronizer {
    /// The synchronizer at `path` below the scene's root, with its properties in the editor's order.
    ///
    /// # Panics
    ///
    /// If more than 64 are sent on change, which is Godot's limit.
    pub const fn new(path: &'static str, properties: &'static [Property]) -> Self {
        let (mut rest, mut watched) = (properties, 0);
        while let [property, later @ ..] = rest {
            watched += matches!(property.mode, Mode::OnChange) as u32;
            rest = later;
        }
        assert!(
            watched <= u64::BITS,
            "at most 64 properties can be sent on change"
        );
        Self {
            path,
            properties,
            script: Script::EMPTY,
            owner: None,
        }
    }

    /// The RPCs of the synchronizer node itself.
    pub const fn with_script(self, script: &'static Script) -> Self {
        Self { script, ..self }
    }

    /// Another authority than the root's, as a player's input often has.
    pub const fn with_owner(self, owner: Owner) -> Self {
        Self {
            owner: Some(owner),
            ..self
        }
    }
}

/// A scene, as far as the network sees it.
///
/// ```
/// # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
/// use senet_proto::godot::{Owner, Property, Scene, Spawner, Synchronizer};
///
/// static PLAYER: Scene = Scene::new(&[
///     Synchronizer::new("State", &[Property::always("position"), Property::on_change("health")]),
///     Synchronizer::new("Input", &[Property::always("direction")]).with_owner(Owner::NamedPeer),
/// ]);
/// static PLAYERS: Spawner = Spawner::new(&[&PLAYER]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scene {
    pub(super) synchronizers: &'static [Synchronizer],
    pub(super) script: &'static Script,
    pub(super) owner: Owner,
}

impl Scene {
    /// A scene with these synchronizers of its root, in the order of the tree. No two of its
    /// properties should share a name.
    pub const fn new(synchronizers: &'static [Synchronizer]) -> Self {
        Self {
            synchronizers,
            script: Script::EMPTY,
            owner: Owner::Server,
        }
    }

    /// The RPCs of the root.
    pub const fn with_script(self, script: &'static Script) -> Self {
        Self { script, ..self }
    }

    /// The authority of the root, and of each synchronizer that has none of its own.
    pub const fn with_owner(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }
}

/// A `MultiplayerSpawner`.
#[derive(Clone, Copy, Debug)]
pub struct Spawner {
    scenes: &'static [&'static Scene],
    function: fn(Variant<'_>) -> Option<&'static Scene>,
    pub(super) script: &'static Script,
}

impl Spawner {
    /// A spawner with this "Auto Spawn List".
    ///
    /// # Panics
    ///
    /// If it has more than 255 scenes, which is Godot's limit.
    pub const fn new(scenes: &'static [&'static Scene]) -> Self {
        assert!(
            scenes.len() <= u8::MAX as usize,
            "a spawner lists at most 255 scenes"
        );
        Self {
            scenes,
            function: |_| None,
            script: Script::EMPTY,
        }
    }

    /// Stands for the game's `spawn_function`: says which scene it makes of an argument.
    pub const fn with_function(self, function: fn(Variant<'_>) -> Option<&'static Scene>) -> Self {
        Self { function, ..self }
    }

    /// The RPCs of the spawner node itself.
    pub const fn with_script(self, script: &'static Script) -> Self {
        Self { script, ..self }
    }

    pub(super) fn scene(&self, source: Source<'_>) -> Option<&'static Scene> {
        match source {
            Source::Listed(index) => self.scenes.get(usize::from(index)).copied(),
            Source::Custom(argument) => (self.function)(argument),
        }
    }
}

/// What a spawner makes a node from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source<'a> {
    /// The scene at this index of its list.
    Listed(u8),
    /// Its `spawn_function`, given this argument.
    Custom(Variant<'a>),
}

impl<'a> Source<'a> {
    pub(super) fn argument(self) -> Variant<'a> {
        match self {
            Self::Listed(_) => Variant::Nil,
            Self::Custom(argument) => argument,
        }
    }
}
