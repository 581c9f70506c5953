//! Draws the ring, the scores and the session's figures.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::canvas::{Canvas, Circle, Context};
use ratatui::widgets::{Block, Paragraph};
use senet_games::sumo::{PUCK_RADIUS, Puck, RING_RADIUS, World};

use crate::demo::terminal::player_colour;

const PANEL_WIDTH: u16 = 26;
/// A terminal's cell is about twice as high as it is wide.
const CELL_HEIGHT: f64 = 2.0;

pub struct Scene<'a> {
    pub title: &'a str,
    pub world: &'a World,
    /// How far the picture is from the previous state to this one.
    pub fraction: f32,
    pub you: Option<usize>,
    pub figures: &'a [(&'a str, u64)],
    pub alarm: Option<String>,
    pub keys: &'a str,
}

impl Scene<'_> {
    pub fn draw(&self, frame: &mut Frame<'_>) {
        let rows = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]);
        let [top, bottom] = rows.areas(frame.area());
        let columns = Layout::horizontal([Constraint::Fill(1), Constraint::Length(PANEL_WIDTH)]);
        let [field, panel] = columns.areas(top);

        let border = Block::bordered().title(format!(" sumo: {} ", self.title));
        self.draw_ring(frame, border.inner(field));
        frame.render_widget(border, field);
        let rules = Block::bordered().title(" gem 1, push out 3 ");
        frame.render_widget(Paragraph::new(self.panel()).block(rules), panel);
        let footer = match &self.alarm {
            Some(alarm) => Line::from(alarm.as_str()).white().on_red(),
            None => Line::from(self.keys),
        };
        frame.render_widget(footer, bottom);
    }

    fn draw_ring(&self, frame: &mut Frame<'_>, area: Rect) {
        if area.is_empty() {
            return;
        }
        let (width, height) = (f64::from(area.width), f64::from(area.height) * CELL_HEIGHT);
        let scale = (RING_RADIUS.to_f64() + 1.0) / width.min(height);
        let (right, top) = (width * scale, height * scale);
        // A canvas spreads its labels over one row and column fewer than its shapes.
        let stretch = |cells: u16| f64::from(cells) / f64::from(cells.max(2) - 1);
        let label_at = |x: f64, y: f64| {
            let (across, down) = (x + right, top - y);
            (
                across * stretch(area.width) - right,
                top - down * stretch(area.height),
            )
        };
        let canvas = Canvas::default()
            .x_bounds([-right, right])
            .y_bounds([-top, top])
            .paint(|context| self.paint(context, label_at));
        frame.render_widget(canvas, area);
    }

    fn paint(&self, context: &mut Context<'_>, label_at: impl Fn(f64, f64) -> (f64, f64)) {
        context.draw(&Circle::new(0.0, 0.0, RING_RADIUS.to_f64(), Color::Gray));
        for gem in self.world.ring.gems {
            let (x, y) = label_at(gem.x.to_f64(), gem.y.to_f64());
            context.print(x, y, "◆".cyan());
        }
        let behind = f64::from(1.0 - self.fraction);
        for (seat, puck) in self.pucks().filter(|(_, puck)| puck.is_in_play()) {
            let x = puck.position.x.to_f64() - puck.velocity.x.to_f64() * behind;
            let y = puck.position.y.to_f64() - puck.velocity.y.to_f64() * behind;
            let colour = player_colour(seat);
            context.draw(&Circle::new(x, y, PUCK_RADIUS.to_f64(), colour));
            let (x, y) = label_at(x, y);
            context.print(x, y, self.mark(seat).fg(colour).bold());
        }
    }

    fn panel(&self) -> Vec<Line<'_>> {
        let scores = self.pucks().map(|(seat, puck)| {
            let name = match self.you == Some(seat) {
                true => "you".into(),
                false => format!("player {seat}"),
            };
            let state = match puck {
                Puck { seated: false, .. } => "gone",
                Puck { fall_rest: 1.., .. } => "fell",
                Puck { dash_rest: 0, .. } if self.you == Some(seat) => "dash",
                _ => "",
            };
            let line = format!(" {} {name:<10}{state:<4}{:>6}", self.mark(seat), puck.score);
            Line::from(line).fg(player_colour(seat))
        });
        let figures = self.figures.iter();
        let figures = figures.map(|(name, value)| Line::from(format!(" {name:<14}{value:>8}")));
        scores.chain([Line::default()]).chain(figures).collect()
    }

    fn mark(&self, seat: usize) -> String {
        match self.you == Some(seat) {
            true => "@".into(),
            false => format!("{seat:X}"),
        }
    }

    fn pucks(&self) -> impl Iterator<Item = (usize, &Puck)> {
        let seats = self.world.pucks.iter().enumerate();
        seats.filter_map(|(seat, puck)| Some((seat, puck.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use senet_std::lockstep::{Commands, Inputs, Player};

    use super::*;

    fn picture(width: u16, height: u16) -> String {
        let mut world = World::new();
        world.advance(&Inputs::new(0, 1).with(Player::new(1).unwrap(), Commands::EMPTY));
        let scene = Scene {
            title: "test",
            world: &world,
            fraction: 0.5,
            you: Some(1),
            figures: &[("tick", 1)],
            alarm: None,
            keys: "keys",
        };
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| scene.draw(frame)).unwrap();
        let cells = terminal.backend().buffer().content();
        cells.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn you_are_in_the_ring_and_the_scores_and_no_terminal_is_too_small() {
        assert_eq!(picture(80, 24).matches('@').count(), 2);
        for (width, height) in [(0, 0), (1, 1), (28, 4), (29, 4), (200, 3)] {
            assert!(picture(width, height).matches('@').count() <= 2);
        }
    }
}
