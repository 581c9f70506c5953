//! `senet godot`: tools for a Godot project.

use anyhow::Result;
use senet_std::godot::Relay;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the RPCs, spawners and synchronizers of a project, and what its files do not say
    #[cfg(feature = "godot-project")]
    Check {
        /// The project's folder, or its project.godot
        project: std::path::PathBuf,
    },
    /// Print relay_peer.gd, with which a game dials `senet serve --godot-relay`
    RelayScript,
}

pub fn run(command: Command) -> Result<()> {
    match command {
        #[cfg(feature = "godot-project")]
        Command::Check { project } => {
            let report = senet_godot_project::Project::read(project)?.to_string();
            report
                .lines()
                .try_for_each(|line| output::print(output::Escaped(line.as_bytes())))
        }
        Command::RelayScript => output::print(Relay::SCRIPT.trim_end()),
    }
}
