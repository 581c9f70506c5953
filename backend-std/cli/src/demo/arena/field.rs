//! The part of the arena around the player, at two pixels to a cell.

use std::f32::consts::TAU;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::widgets::Widget;
use senet_games::arena::things::{Fighter, Point, Thing, VIEW_RADIUS};

use super::player::Player;
use crate::demo::terminal::player_colour;

const GROUND: Color = Color::Indexed(233);
const MARKING: Color = Color::Indexed(236);
const WALL: Color = Color::Indexed(245);
const OUTSIDE: Color = Color::Indexed(16);
/// The edge of what the server sends.
const HORIZON: Color = Color::Indexed(23);
const GHOST: Color = Color::Indexed(243);
const CRATE: Color = Color::Indexed(94);
const DRONE: Color = Color::Indexed(208);
/// The ground is dotted this far apart, so that walking shows.
const DOTS: i32 = 8;

const SQUARE: [[i32; 2]; 4] = [[0, 0], [1, 0], [0, 1], [1, 1]];
const CROSS: [[i32; 2]; 5] = [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]];
const CORNERS: [[i32; 2]; 4] = [[-1, -1], [1, -1], [-1, 1], [1, 1]];

/// Green is always the person's own.
pub fn colour_of(player: u32, me: Option<u32>) -> Color {
    match me == Some(player) {
        true => player_colour(0),
        false => player_colour(1 + player as usize % 7),
    }
}

pub struct Field<'a> {
    pub player: &'a Player,
    /// What it is centred on.
    pub fighter: &'a Fighter,
}

impl Widget for Field<'_> {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let mut pixels = Pixels::new(area, self.fighter.at);
        let client = self.player.client();
        let side = self.player.board().map_or(u16::MAX, |board| board.side);
        pixels.ground(side.into());
        pixels.circle(self.fighter.at, VIEW_RADIUS, HORIZON);
        // Where the server last said that the avatar is.
        if let Some(at) = client.avatar().and_then(|id| client.get(id)?.at()) {
            pixels.stamp(at, &CORNERS, GHOST);
        }

        let colour = |fighter: &Fighter| colour_of(fighter.player, Some(self.fighter.player));
        let mut things: Vec<_> = client.view().map(|(_, thing)| thing).collect();
        things.sort_by_key(|thing| (thing.fighter().is_some(), !matches!(thing, Thing::Crate(_))));
        for thing in things {
            match thing {
                Thing::Crate(at) => pixels.stamp(at, &SQUARE, CRATE),
                Thing::Drone(at) => pixels.stamp(at, &CROSS, DRONE),
                Thing::Shot { glow: 0, .. } | Thing::Board(_) => {}
                Thing::Shot {
                    player,
                    from,
                    to,
                    hit,
                    ..
                } => {
                    pixels.line(from, to, colour_of(player, Some(self.fighter.player)));
                    if hit {
                        pixels.stamp(to, &CORNERS, Color::White);
                    }
                }
                Thing::Fighter(fighter) => {
                    let gun = fighter.facing.vector().map(|part| part as i32 * 2);
                    pixels.stamp(fighter.at, &CROSS, colour(&fighter));
                    pixels.stamp(fighter.at, &CORNERS, colour(&fighter));
                    pixels.stamp(fighter.at, &[gun], Color::White);
                }
            }
        }
        pixels.render(area, buffer);
    }
}

fn pixel(Point(at): Point) -> [i32; 2] {
    at.map(|along| along.round() as i32)
}

/// A window on the arena.
struct Pixels {
    corner: [i32; 2],
    size: [i32; 2],
    colours: Vec<Color>,
}

impl Pixels {
    fn new(area: Rect, centre: Point) -> Self {
        let size = [i32::from(area.width), 2 * i32::from(area.height)];
        Self {
            corner: [0, 1].map(|axis| pixel(centre)[axis] - size[axis] / 2),
            size,
            colours: vec![GROUND; 2 * area.area() as usize],
        }
    }

    fn set(&mut self, at: [i32; 2], colour: Color) {
        let [x, y] = [0, 1].map(|axis| at[axis] - self.corner[axis]);
        if (0..self.size[0]).contains(&x) && (0..self.size[1]).contains(&y) {
            self.colours[(y * self.size[0] + x) as usize] = colour;
        }
    }

    fn ground(&mut self, side: i32) {
        for y in self.corner[1]..self.corner[1] + self.size[1] {
            for x in self.corner[0]..self.corner[0] + self.size[0] {
                // A fighter at the edge stands just inside the wall.
                match (-x).max(-y).max(x.max(y) - side) {
                    ..2 if x % DOTS == 0 && y % DOTS == 0 => self.set([x, y], MARKING),
                    ..2 => {}
                    2 => self.set([x, y], WALL),
                    _ => self.set([x, y], OUTSIDE),
                }
            }
        }
    }

    fn stamp(&mut self, at: Point, shape: &[[i32; 2]], colour: Color) {
        let [x, y] = pixel(at);
        for [across, down] in shape {
            self.set([x + across, y + down], colour);
        }
    }

    fn circle(&mut self, centre: Point, radius: f32, colour: Color) {
        let ([x, y], dots) = (pixel(centre), radius * TAU / 2.0);
        for dot in 0..dots as u32 {
            let (sin, cos) = (dot as f32 * TAU / dots).sin_cos();
            let [across, down] = [cos, sin].map(|part| (part * radius).round() as i32);
            self.set([x + across, y + down], colour);
        }
    }

    fn line(&mut self, from: Point, to: Point, colour: Color) {
        let length = from.distance(to).max(1.0);
        for step in (3..=length as u32).step_by(2) {
            let mut at = from;
            at.blend(to, step as f32 / length);
            self.set(pixel(at), colour);
        }
    }

    fn render(&self, area: Rect, buffer: &mut Buffer) {
        let width = usize::from(area.width);
        for (index, position) in area.positions().enumerate() {
            let upper = index + index / width * width;
            let cell = buffer[position].set_bg(self.colours[upper + width]);
            if self.colours[upper] != cell.bg {
                cell.set_char('▀').set_fg(self.colours[upper]);
            }
        }
    }
}
