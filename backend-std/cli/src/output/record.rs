//! One JSON object of results.

use std::fmt::{self, Write};

use serde_json::Value;

/// Fields that keep their order. It displays as one line of JSON.
#[derive(Clone, Debug, Default)]
pub struct Record(Vec<(&'static str, Value)>);

impl Record {
    /// A record that starts with `"event": name`.
    pub fn event(name: &str) -> Self {
        Self::default().with("event", name)
    }

    #[must_use]
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.push((key, value.into()));
        self
    }

    /// Adds the field if there is a value.
    #[must_use]
    pub fn with_some(self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    #[must_use]
    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|(key, value)| (*key, value))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('{')?;
        for (index, (key, value)) in self.fields().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}\"{key}\":")?;
            // JSON allows some control codes in strings; a terminal must not get them.
            for c in value.to_string().chars() {
                match super::text::is_control(c) {
                    true => write!(f, "\\u{:04x}", u32::from(c))?,
                    false => f.write_char(c)?,
                }
            }
        }
        f.write_char('}')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_and_escapes_every_control_code() {
        let record = Record::event("said")
            .with("text", "\x1b\u{9b}é\"")
            .with_some("absent", None::<u8>)
            .with("a", 1);
        assert_eq!(
            record.to_string(),
            r#"{"event":"said","text":"\u001b\u009bé\"","a":1}"#
        );
    }
}
