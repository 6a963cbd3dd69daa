//! Says which turn of its loops a call is in, by what each item is and never by its position.

use davit_marks::Marks;

use super::Frame;
use crate::generated::{Turn, name_rank, short_digest};
use crate::{Value, format};

/// The text of a scalar that is the same in every render.
fn steady(value: &Value) -> Option<String> {
    let is_scalar = matches!(value, Value::Str(_) | Value::Int(..) | Value::Float(..) | Value::Bool(..));
    let is_steady = !value.own_marks().has(Marks::GENERATED | Marks::VOLATILE | Marks::UNKNOWN);
    (is_scalar && is_steady).then(|| format::display(value).ok()).flatten().map(|text| text.lossy().into_owned())
}

impl Frame<'_> {
    pub fn turn(&self) -> Turn {
        let mut turn = Turn::default();
        for (key, item) in self.chain().flat_map(|frame| &frame.ranges) {
            let fields: Vec<_> = item.as_map().map_or_else(Vec::new, |map| {
                map.borrow()
                    .iter()
                    .filter_map(|(name, field)| Some((name.lossy().into_owned(), steady(field)?)))
                    .collect()
            });
            let named = fields.iter().filter_map(|(name, text)| Some((name_rank(name)?, text.clone()))).min();
            let own = if matches!(key, Value::Str(_)) { key } else { item };
            match steady(own).or(named.map(|(_, text)| text)) {
                Some(name) => turn.names.insert(short_digest([name.as_str()])),
                None => turn.items.insert(short_digest(fields.iter().flat_map(|(name, text)| [&**name, &**text]))),
            };
        }
        turn
    }
}
