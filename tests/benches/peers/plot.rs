//! Draws delay against loss, and goodput, as SVG.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

use crate::library;
use crate::measure::Score;

/// Each row's id and scores.
type Results = [(String, Vec<Score>)];

const SIZE: (u32, u32) = (760, 420);
const FONT: &str = "sans-serif";
const LOSSES: [i32; 4] = [0, 5, 10, 20];
const DOWNLOADS: [&str; 4] = [
    "bulk-long",
    "bulk-long-lossy",
    "bulk-thin",
    "bulk-thin-shallow",
];
/// Colours that stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(90, 90, 90),
];

pub fn draw(folder: &Path, results: &Results) -> Result<(), Box<dyn Error>> {
    std::fs::create_dir_all(folder)?;
    delay(&folder.join("delay.svg"), results)?;
    goodput(&folder.join("goodput.svg"), results)
}

fn value(results: &Results, row: &str, library: &str) -> Option<f64> {
    let (_, scores) = results.iter().find(|(id, _)| id == row)?;
    scores
        .iter()
        .find(|score| score.library == library)
        .map(|score| score.value)
}

fn delay(file: &Path, results: &Results) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::new(file, SIZE).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption("Delay of reliable messages, 50 ± 5 ms each way", (FONT, 20))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(
            0..20,
            (40.0..20_000.0)
                .log_scale()
                .with_key_points(vec![50.0, 100.0, 250.0, 1000.0, 2500.0, 10_000.0]),
        )?;
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("loss each way, %")
        .y_desc("99th percentile, ms")
        .label_style((FONT, 15));
    mesh.x_labels(5)
        .y_label_formatter(&|millis| format!("{millis}"))
        .max_light_lines(0)
        .draw()?;

    let libraries = library::ALL
        .iter()
        .map(|library| (library.name, library.name, ""));
    let variants = [
        ("senet, redundancy off", "senet", "-no-redundancy"),
        ("senet to stock ENet", "senet", "-stock-receiver"),
    ];
    for ((label, library, suffix), colour) in libraries.chain(variants).zip(COLOURS) {
        let point = |loss| {
            Some((
                loss,
                value(results, &format!("loss-{loss}{suffix}"), library)?,
            ))
        };
        // rusty_enet behaves exactly like C ENet, and would hide a line as thin as its own.
        let line = colour.stroke_width(if library == "c-enet" { 6 } else { 2 });
        let series =
            LineSeries::new(LOSSES.into_iter().filter_map(point), line.filled()).point_size(3);
        chart
            .draw_series(series)?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE)
        .label_font((FONT, 15))
        .draw()?;
    Ok(page.present()?)
}

fn goodput(file: &Path, results: &Results) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::new(file, SIZE).into_drawing_area();
    page.fill(&WHITE)?;
    // Each download's bars are centred on its index. The last place is for the legend.
    let mut chart = ChartBuilder::on(&page)
        .caption("Goodput through a bottleneck", (FONT, 20))
        .margin(16)
        .x_label_area_size(28)
        .y_label_area_size(64)
        .build_cartesian_2d(-0.5..DOWNLOADS.len() as f64 + 0.3, 0.0..100.0)?;
    let name = |place: &f64| {
        DOWNLOADS
            .get(*place as usize)
            .map_or(String::new(), |&id| id.into())
    };
    let mut mesh = chart.configure_mesh();
    mesh.y_desc("share of the link, %")
        .label_style((FONT, 15))
        .disable_x_mesh()
        .max_light_lines(0);
    mesh.x_labels(DOWNLOADS.len() + 1)
        .x_label_formatter(&name)
        .y_label_formatter(&|share| format!("{share}"))
        .draw()?;

    let width = 0.8 / library::ALL.len() as f64;
    for (nth, (library, colour)) in library::ALL.iter().zip(COLOURS).enumerate() {
        let bar = |(place, id)| {
            let left = place as f64 - 0.4 + nth as f64 * width;
            Some(Rectangle::new(
                [
                    (left, 0.0),
                    (left + width, value(results, id, library.name)?),
                ],
                colour.filled(),
            ))
        };
        let series = chart.draw_series(DOWNLOADS.into_iter().enumerate().filter_map(bar))?;
        series
            .label(library.name)
            .legend(move |(x, y)| Rectangle::new([(x, y - 6), (x + 20, y + 6)], colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .label_font((FONT, 15))
        .draw()?;
    Ok(page.present()?)
}
