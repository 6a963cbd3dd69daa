//! The tree of the places in the values that a chart knows.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

/// One path into the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(usize);

/// What is known of one place.
#[derive(Default)]
pub struct Facts {
    pub keys: BTreeMap<String, Place>,
    /// Stands for each key here, if the chart loops over the keys or computes one.
    pub any_key: Option<Place>,
    /// Whether a template names this place.
    pub is_named: bool,
    /// Whether a template may print all that is here.
    pub is_taken_whole: bool,
    /// Whether the default leaves the keys here to the user.
    pub is_free_form: bool,
    /// Whether this is the `.Values` of a chart or subchart.
    pub is_chart: bool,
}

pub struct Places(Vec<Facts>);

impl Default for Places {
    fn default() -> Self {
        Self(vec![Facts::default()])
    }
}

impl Places {
    pub const ROOT: Place = Place(0);

    /// The place of `key` within `parent`, which is added if it is new.
    pub fn key(&mut self, parent: Place, key: &str) -> Place {
        self[parent].keys.get(key).copied().unwrap_or_else(|| {
            let place = self.add();
            self[parent].keys.insert(key.to_owned(), place);
            place
        })
    }

    /// The place that stands for each key within `parent`, which is added if it is new.
    pub fn any_key(&mut self, parent: Place) -> Place {
        let place = self[parent].any_key.unwrap_or_else(|| self.add());
        *self[parent].any_key.insert(place)
    }

    pub fn subcharts(&self, chart: Place) -> impl Iterator<Item = (&str, Place)> {
        self[chart].keys.iter().filter(|(_, place)| self[**place].is_chart).map(|(name, place)| (&**name, *place))
    }

    fn add(&mut self) -> Place {
        self.0.push(Facts::default());
        Place(self.0.len() - 1)
    }
}

impl Index<Place> for Places {
    type Output = Facts;

    fn index(&self, place: Place) -> &Facts {
        &self.0[place.0]
    }
}

impl IndexMut<Place> for Places {
    fn index_mut(&mut self, place: Place) -> &mut Facts {
        &mut self.0[place.0]
    }
}
