//! What the program declares of its scenes. None of it travels, so it must match the game's.

use core::fmt;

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
    /// As in Godot, all but the digits is skipped, so `Player_42` is peer 42. The server, if that
    /// gives no id.
    NamedPeer,
    /// As [`NamedPeer`](Self::NamedPeer), behind `if name.is_valid_int()`: `Enemy2` is the server's.
    NumericName,
    /// The peer whose id is in this property of the scene, from the moment that it is set or
    /// arrives: a setter with `set_multiplayer_authority(id)`. The server until then.
    Property(&'static str),
    /// Whoever this function finds from the root's name and a custom spawn's argument.
    Computed(fn(&str, Variant<'_>) -> Id),
}

impl Owner {
    pub(super) fn resolve(self, name: &str, argument: Variant<'_>) -> Id {
        match self {
            Self::Server | Self::Property(_) => Id::SERVER,
            Self::NumericName if name.parse::<i64>().is_err() => Id::SERVER,
            // Godot keeps an authority in 32 bits.
            Self::NamedPeer | Self::NumericName => {
                Id::new(to_int(name) as u32).unwrap_or(Id::SERVER)
            }
            Self::Computed(find) => find(name, argument),
        }
    }
}

/// GDScript's `to_int` of a node's name: its digits, with the sign of the `-`s before them.
fn to_int(name: &str) -> i64 {
    let prefix = name.bytes().take_while(|byte| !matches!(byte, b'1'..=b'9'));
    let sign = if prefix.filter(|&byte| byte == b'-').count() % 2 == 0 {
        1
    } else {
        -1
    };
    let digits = name.chars().filter_map(|character| character.to_digit(10));
    digits.fold(0, |number: i64, digit| {
        number
            .saturating_mul(10)
            .saturating_add(sign * i64::from(digit))
    })
}

/// A node of a [`Scene`] that has RPCs, or is a spawner.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub(super) path: &'static str,
    pub(super) script: &'static Script,
    pub(super) spawner: Option<(&'static str, &'static Spawner)>,
    pub(super) owner: Option<Owner>,
}

impl Node {
    /// The node at `path` below the scene's root.
    pub const fn new(path: &'static str, script: &'static Script) -> Self {
        Self {
            path,
            script,
            spawner: None,
            owner: None,
        }
    }

    /// The `MultiplayerSpawner` at `path`, whose nodes go below `spawn_path`. Both start at the
    /// scene's root, which is `.`; the second may also leave it with `..`, or start at `/root`.
    pub const fn spawner(
        path: &'static str,
        spawn_path: &'static str,
        spawner: &'static Spawner,
    ) -> Self {
        Self {
            path,
            script: Script::EMPTY,
            spawner: Some((spawn_path, spawner)),
            owner: None,
        }
    }

    /// Another authority than the root's.
    pub const fn with_owner(self, owner: Owner) -> Self {
        Self {
            owner: Some(owner),
            ..self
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
    root: Option<&'static str>,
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
            root: None,
        }
    }

    /// Its "Root Path", written from the scene's root, which is `.`. As in Godot it is the
    /// synchronizer's parent unless this is set. Only one whose root is the scene's takes part in
    /// the spawn; any other sends its values a round trip later.
    pub const fn with_root(self, root: &'static str) -> Self {
        Self {
            root: Some(root),
            ..self
        }
    }

    pub(super) fn is_of_scene_root(&self) -> bool {
        self.root
            .map_or(!self.path.contains('/'), |root| root == ".")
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
    pub(super) nodes: &'static [Node],
    pub(super) script: &'static Script,
    pub(super) owner: Owner,
}

impl Scene {
    /// A scene with these synchronizers, in the order of the tree. No two of its
    /// properties should share a name.
    pub const fn new(synchronizers: &'static [Synchronizer]) -> Self {
        Self {
            synchronizers,
            nodes: &[],
            script: Script::EMPTY,
            owner: Owner::Server,
        }
    }

    /// Its spawners, and the other nodes below the root that have RPCs. They come and go with it.
    pub const fn with_nodes(self, nodes: &'static [Node]) -> Self {
        Self { nodes, ..self }
    }

    /// The RPCs of the root.
    pub const fn with_script(self, script: &'static Script) -> Self {
        Self { script, ..self }
    }

    /// The authority of the root, and of each node that has none of its own.
    pub const fn with_owner(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }
}

/// Finds a spawner's scenes in a table that is made while the program runs.
pub trait SceneSource: Sync {
    /// The scene that the spawner makes of `source`.
    fn scene(&self, source: Source<'_>) -> Option<&'static Scene>;
}

/// A `MultiplayerSpawner`.
#[derive(Clone, Copy)]
pub struct Spawner {
    scenes: &'static [&'static Scene],
    function: fn(Variant<'_>) -> Option<&'static Scene>,
    source: Option<&'static dyn SceneSource>,
    pub(super) script: &'static Script,
    pub(super) limit: usize,
}

/// Leaves the scenes out, since one of them may hold this spawner.
impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("script", &self.script)
            .field("limit", &self.limit)
            .finish_non_exhaustive()
    }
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
            source: None,
            limit: 0,
            script: Script::EMPTY,
        }
    }

    /// Stands for the game's `spawn_function`: says which scene it makes of an argument.
    pub const fn with_function(self, function: fn(Variant<'_>) -> Option<&'static Scene>) -> Self {
        Self { function, ..self }
    }

    /// Has `source` find the scenes that the list and the function do not.
    pub const fn with_source(self, source: &'static dyn SceneSource) -> Self {
        Self {
            source: Some(source),
            ..self
        }
    }

    /// Its "Spawn Limit": the most of its nodes at once. Zero is no limit.
    pub const fn with_limit(self, limit: usize) -> Self {
        Self { limit, ..self }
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
        .or_else(|| self.source?.scene(source))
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
