//! What the result of each function may hold.

use super::Survey;
use super::guess::Guess;

pub(super) fn changes_first_argument(function: &str) -> bool {
    matches!(function, "set" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite")
}

fn dictionary(pairs: &[Guess]) -> Guess {
    let pairs = pairs.iter().step_by(2).zip(pairs.iter().skip(1).step_by(2));
    Guess::of_entries(pairs.flat_map(|(key, value)| key.as_keys().map(|key| (key.cloned(), value.clone()))))
}

impl Survey<'_> {
    pub(super) fn call(&mut self, function: &str, arguments: &[Guess]) -> Guess {
        match (function, arguments) {
            ("include", [name, dot]) => {
                // A template with a computed name may print all that it is given.
                if name.as_keys().any(|name| name.is_none()) {
                    self.take_whole(dot);
                }
                let printed = name.texts().map(|name| self.include(name, dot));
                Guess::any_of(&printed.collect::<Vec<_>>())
            }
            ("tpl", [text, dot]) => {
                let printed = text.texts().map(|text| self.tpl(text, dot)).chain([text.without_texts()]);
                Guess::any_of(&printed.collect::<Vec<_>>())
            }
            ("index" | "get", [map, keys @ ..]) => self.follow(map, keys),
            ("dig", [keys @ .., default, map]) => Guess::any_of([&self.follow(map, keys), default]),
            ("pluck", [key, maps @ ..]) => Guess::list_of(self.entry(&Guess::any_of(maps), key)),
            ("hasKey", [map, key]) => {
                self.entry(map, key);
                Guess::default()
            }
            ("omit" | "unset", [map, keys @ ..]) => {
                keys.iter().for_each(|key| drop(self.entry(map, key)));
                map.clone()
            }
            ("pick", [map, keys @ ..]) => {
                dictionary(&keys.iter().flat_map(|key| [key.clone(), self.entry(map, key)]).collect::<Vec<_>>())
            }
            ("keys", maps) => {
                Guess::any_of(maps).entry(None, self.places);
                Guess::default()
            }
            ("values", [map]) => Guess::list_of(map.entry(None, self.places)),
            ("first" | "last" | "mustFirst" | "mustLast", [list]) => list.entry(None, self.places),
            ("dict", pairs) => dictionary(pairs),
            ("set", [map, pair @ ..]) => Guess::any_of([map, &dictionary(pair)]),
            ("list" | "tuple", items) => Guess::list_of(Guess::any_of(items)),
            ("append" | "prepend" | "push" | "mustAppend" | "mustPrepend" | "mustPush", [list, item]) => {
                Guess::any_of([list, &Guess::list_of(item.clone())])
            }
            ("default" | "coalesce", choices) | ("ternary", [choices @ .., _]) | ("required", [_, choices @ ..]) => {
                Guess::any_of(choices)
            }
            ("sha1sum" | "sha256sum" | "sha512sum" | "adler32sum", [text]) => {
                self.sums_all_values |= text.all_places().into_iter().any(|place| self.places[place].is_chart);
                self.take_whole(text);
                Guess::default()
            }
            ("not" | "empty" | "all" | "any" | "len" | "kindIs" | "kindOf" | "typeIs" | "typeIsLike" | "typeOf", _) => {
                Guess::default()
            }
            _ => Guess::any_of(arguments).without_texts(),
        }
    }

    fn entry(&mut self, map: &Guess, key: &Guess) -> Guess {
        let mut found = Guess::default();
        for key in key.as_keys() {
            self.work += map.size();
            if self.is_complete() {
                found.add(&map.entry(key.map(|key| key.as_bytes()), self.places));
            }
        }
        found
    }

    fn follow(&mut self, map: &Guess, keys: &[Guess]) -> Guess {
        keys.iter().fold(map.clone(), |map, key| self.entry(&map, key))
    }
}
