//! The whole screen: the field, and beside it the scores, the switches and the plots.

use std::net::SocketAddr;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Max, Min};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, RenderDirection, Sparkline};
use senet_games::arena::things::{FULL_HEALTH, Fighter, LEADERS};

use super::controls::{HELP, Switches};
use super::field::{Field, colour_of};
use super::meter::{Meter, Reading};
use super::player::Player;

const SIDEBAR: u16 = 32;

pub struct Scene<'a> {
    pub server: SocketAddr,
    pub player: &'a Player,
    /// The avatar, or the last one while the player is dead.
    pub fighter: Option<&'a Fighter>,
    pub switches: Switches,
    pub meter: &'a Meter,
}

pub fn draw(frame: &mut Frame<'_>, scene: &Scene<'_>) {
    let help = match usize::from(frame.area().width) > HELP.concat().len() + 3 {
        true => vec![Line::from(format!(" {}", HELP.join("  ")))],
        false => HELP.map(|keys| Line::from(format!(" {keys}"))).into(),
    };
    let [main, footer] = Layout::vertical([Fill(1), Length(help.len() as u16)]).areas(frame.area());
    let [arena, sidebar] = Layout::horizontal([Fill(1), Length(SIDEBAR)]).areas(main);
    frame.render_widget(Paragraph::new(help).dim(), footer);
    draw_arena(frame, arena, scene);

    let leaders = leaders(scene);
    let rows = [Max(leaders.len() as u16 + 2), Length(9), Min(4), Min(4)];
    let [scores, netcode, round_trip, bandwidth] = Layout::vertical(rows).areas(sidebar);
    let players = scene.player.board().map_or(0, |board| board.players);
    frame.render_widget(
        Paragraph::new(leaders).block(titled(format!("{players} playing"))),
        scores,
    );
    frame.render_widget(
        Paragraph::new(switches(scene)).block(titled("netcode".into())),
        netcode,
    );

    let now = scene.meter.readings.front().copied().unwrap_or_default();
    let [down, up] = [now.down, now.up].map(|bytes| bytes as f64 / 1000.0);
    let title = format!("round trip {} ms", now.round_trip_millis);
    plot(
        frame,
        round_trip,
        title,
        Color::Cyan,
        scene.meter,
        |reading| reading.round_trip_millis,
    );
    let title = format!("{down:.1} kB/s down, {up:.1} up");
    plot(
        frame,
        bandwidth,
        title,
        Color::Magenta,
        scene.meter,
        |reading| reading.down,
    );
}

fn titled(title: String) -> Block<'static> {
    let title = Line::from(format!(" {title} ")).fg(Color::Reset);
    Block::bordered().border_style(Color::DarkGray).title(title)
}

fn draw_arena(frame: &mut Frame<'_>, area: Rect, scene: &Scene<'_>) {
    let block = titled(format!("arena at {}", scene.server));
    let Some(fighter) = scene.fighter else {
        return frame.render_widget(Paragraph::new("joining...").centered().block(block), area);
    };
    let status = match scene.player.client().avatar() {
        Some(_) => Line::from(vec![
            format!(" {}", "♥".repeat(fighter.health.into())).light_red(),
            "·".repeat((FULL_HEALTH - fighter.health).into()).into(),
            format!("  ammo {}  score {}", fighter.ammo, fighter.score).fg(Color::Reset),
            format!("  at {:.0},{:.0} ", fighter.at.0[0], fighter.at.0[1]).into(),
        ]),
        None => Line::from(" you were shot; back in a moment ").light_red(),
    };
    let player = scene.player;
    frame.render_widget(Field { player, fighter }, block.inner(area));
    frame.render_widget(block.title_bottom(status), area);
}

fn leaders(scene: &Scene<'_>) -> Vec<Line<'static>> {
    let me = scene.player.client().player().map(u32::from);
    let leaders = scene
        .player
        .board()
        .map_or([None; LEADERS], |board| board.leaders);
    let row = |(player, score): (u32, u32)| {
        let name = match me == Some(player) {
            true => "you".into(),
            false => format!("player {player}"),
        };
        entry(&name, score.to_string().into()).fg(colour_of(player, me))
    };
    leaders.into_iter().flatten().map(row).collect()
}

fn switches(scene: &Scene<'_>) -> Vec<Line<'static>> {
    let (switches, client) = (scene.switches, scene.player.client());
    let state = |on| {
        if on {
            "on".light_green()
        } else {
            "OFF".light_red()
        }
    };
    let millis = |time: std::time::Duration| format!("{} ms", time.as_millis()).into();
    vec![
        entry("delay, each way", millis(switches.link.delay)),
        entry(
            "loss",
            format!("{:.0} %", switches.link.loss * 100.0).into(),
        ),
        entry("prediction", state(switches.prediction)),
        entry(
            "  corrections",
            client.stats().corrections.to_string().into(),
        ),
        entry("interpolation", state(switches.interpolation)),
        entry("  buffer", millis(client.stats().interpolation_delay)),
        entry(
            "objects in view",
            client.objects().count().to_string().into(),
        ),
    ]
}

/// A name on the left of the sidebar, and its value on the right.
fn entry(name: &str, value: Span<'static>) -> Line<'static> {
    let width = usize::from(SIDEBAR - 4).saturating_sub(value.width());
    Line::from(vec![format!(" {name:width$}").into(), value])
}

fn plot(
    frame: &mut Frame<'_>,
    area: Rect,
    title: String,
    colour: Color,
    meter: &Meter,
    value: impl Fn(&Reading) -> u64,
) {
    let shown = usize::from(area.width.saturating_sub(2));
    let values: Vec<_> = meter.readings.iter().take(shown).map(value).collect();
    // Headroom, so that a steady value is a level and not a full box.
    let top = values.iter().max().map_or(1, |most| most + most / 4 + 1);
    let bars = Sparkline::default().data(values).max(top).style(colour);
    frame.render_widget(
        bars.direction(RenderDirection::RightToLeft)
            .block(titled(title)),
        area,
    );
}
