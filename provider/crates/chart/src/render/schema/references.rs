//! Resolves `$ref` within one schema file. Nothing is ever fetched.

use std::cell::OnceCell;

use super::document::Json;

/// The address that Helm gives the file.
const FILE_URI: &str = "file:///values.schema.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
}

impl Draft {
    /// `None` if the schema names a metaschema of its own, which is not fetched.
    pub fn of(root: &Json) -> Option<Self> {
        root.get("$schema").and_then(Json::as_str).map_or(Some(Self::Of2020), Self::named)
    }

    fn named(uri: &str) -> Option<Self> {
        let names = [
            ("/draft-04/", Self::Four),
            ("/draft-06/", Self::Six),
            ("/draft-07/", Self::Seven),
            ("/2019-09/", Self::Of2019),
            ("/2020-12/", Self::Of2020),
            ("//json-schema.org/schema", Self::Of2020),
        ];
        names.into_iter().find_map(|(name, draft)| uri.contains(name).then_some(draft))
    }

    /// A schema with an address of its own may name another draft than the one around it.
    pub fn within(self, resource: &Json) -> Self {
        resource.get("$schema").and_then(|uri| Self::named(uri.as_str()?)).unwrap_or(self)
    }

    fn id<'a>(self, schema: &'a Json) -> Option<&'a str> {
        let draft = self.within(schema);
        let id = schema.get(if draft == Self::Four { "id" } else { "$id" })?.as_str()?;
        // In the older drafts, all beside a `$ref` is ignored.
        (draft >= Self::Of2019 || schema.get("$ref").is_none()).then_some(id)
    }

    /// Whether references within `schema` are relative to it, and not to what contains it.
    pub fn starts_resource(self, schema: &Json) -> bool {
        self.id(schema).is_some_and(|id| !id.is_empty() && !id.starts_with('#'))
    }
}

pub(super) enum Target<'a> {
    Found {
        schema: &'a Json<'a>,
        resource: &'a Json<'a>,
    },
    /// At this address on the network, or a URN.
    Remote(String),
    /// Nowhere in the file.
    Missing,
}

pub(super) struct References<'a> {
    root: &'a Json<'a>,
    draft: Draft,
    /// Built for the first reference that is not a plain pointer, which few schemas have.
    index: OnceCell<Vec<Named<'a>>>,
}

struct Named<'a> {
    uri: String,
    schema: &'a Json<'a>,
    resource: &'a Json<'a>,
}

impl<'a> References<'a> {
    pub fn new(root: &'a Json<'a>, draft: Draft) -> Self {
        Self { root, draft, index: OnceCell::new() }
    }

    pub fn draft_of(&self, resource: &Json) -> Draft {
        self.draft.within(resource)
    }

    pub fn resolve(&self, reference: &str, from: &'a Json<'a>) -> Target<'a> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if address.is_empty() {
            from
        } else {
            let uri = join(self.uri_of(from), address);
            match self.named(&uri) {
                Some(found) => found.schema,
                None if ["http:", "https:", "urn:"].iter().any(|scheme| uri.starts_with(scheme)) => {
                    return Target::Remote(uri);
                }
                None => return Target::Missing,
            }
        };
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let found = if fragment.is_empty() || fragment.starts_with('/') {
            davit_marks::segments(&fragment).try_fold((resource, resource), |(schema, resource), key| {
                let next = schema.get(&key).or_else(|| schema.items().get(key.parse::<usize>().ok()?))?;
                Some((next, if self.draft.starts_resource(next) { next } else { resource }))
            })
        } else {
            self.named(&format!("{}#{fragment}", self.uri_of(resource))).map(|found| (found.schema, found.resource))
        };
        found.map_or(Target::Missing, |(schema, resource)| Target::Found { schema, resource })
    }

    fn named(&self, uri: &str) -> Option<&Named<'a>> {
        self.index().iter().find(|named| named.uri == uri)
    }

    fn uri_of(&self, resource: &'a Json<'a>) -> &str {
        let is_it = |named: &&Named<'a>| std::ptr::eq(named.schema, resource) && !named.uri.contains('#');
        self.index().iter().rfind(is_it).map_or(FILE_URI, |named| &named.uri)
    }

    fn index(&self) -> &[Named<'a>] {
        self.index.get_or_init(|| {
            let mut index = vec![Named { uri: FILE_URI.into(), schema: self.root, resource: self.root }];
            self.add_names(self.root, self.root, FILE_URI, &mut index);
            index
        })
    }

    fn add_names(&self, schema: &'a Json<'a>, resource: &'a Json<'a>, base: &str, index: &mut Vec<Named<'a>>) {
        let id = self.draft.id(schema).unwrap_or_default();
        let (address, old_anchor) = id.split_once('#').unwrap_or((id, ""));
        let own = (!address.is_empty()).then(|| join(base, address));
        let (base, resource) = own.as_ref().map_or((base, resource), |uri| (uri, schema));
        index.extend(own.iter().map(|uri| Named { uri: uri.clone(), schema, resource }));
        let anchors = ["$anchor", "$dynamicAnchor"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_str());
        for anchor in anchors.chain([old_anchor]).filter(|anchor| !anchor.is_empty()) {
            index.push(Named { uri: format!("{base}#{anchor}"), schema, resource });
        }
        for part in schema.entries().iter().map(|(_, part)| part).chain(schema.items()) {
            self.add_names(part, resource, base, index);
        }
    }
}

/// `relative` seen from `base`. Neither has a fragment.
fn join(base: &str, relative: &str) -> String {
    let has_scheme = relative.split_once(':').is_some_and(|(scheme, _)| !scheme.contains('/'));
    let Some((scheme, rest)) = base.split_once("://").filter(|_| !has_scheme) else { return relative.to_owned() };
    if relative.starts_with("//") {
        return format!("{scheme}:{relative}");
    }
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let mut segments: Vec<_> = if relative.starts_with('/') { Vec::new() } else { path.split('/').collect() };
    segments.pop();
    for segment in relative.trim_start_matches('/').split('/') {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    format!("{scheme}://{host}/{}", segments.join("/"))
}
