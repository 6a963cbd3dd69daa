//! Go slices and maps.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use crate::memory::Held;
use crate::{Function, Str, Type, Value};

/// The Go type of a list or map. Declare a `static` one for a named type, such as Helm's `Values` or `Files`.
pub struct Shape {
    /// What `%T` prints.
    pub name: &'static str,
    /// The type of the items. A missing key of a map reads as its zero value.
    pub item: Type,
    /// Each finds its list or map with [`Call::receiver`](crate::Call::receiver).
    pub methods: &'static [Function],
}

impl Shape {
    pub const LIST: &'static Self = &Self::new("[]interface {}", Type::Any);
    pub const STRING_LIST: &'static Self = &Self::new("[]string", Type::String);
    pub const INT_LIST: &'static Self = &Self::new("[]int", Type::Int);
    pub const MAP: &'static Self = &Self::new("map[string]interface {}", Type::Any);
    pub const STRING_MAP: &'static Self = &Self::new("map[string]string", Type::String);

    /// A type without methods.
    pub const fn new(name: &'static str, item: Type) -> Self {
        Self { name, item, methods: &[] }
    }
}

/// A Go slice. Only `sortAlpha` can change one.
#[derive(Clone)]
pub struct List {
    items: Option<Rc<Items>>,
    shape: &'static Shape,
}

struct Items {
    given: Vec<Value>,
    /// Takes the place of `given` once the list is sorted, which leaves earlier borrows valid.
    sorted: OnceCell<Vec<Value>>,
    _held: Held,
}

impl List {
    pub fn new(shape: &'static Shape, items: Vec<Value>) -> Self {
        let held = Held::new(size_of::<Items>() + size_of_val(items.as_slice()));
        Self { items: Some(Rc::new(Items { given: items, sorted: OnceCell::new(), _held: held })), shape }
    }

    /// A nil slice: empty, but `null` in JSON and YAML.
    pub const fn nil(shape: &'static Shape) -> Self {
        Self { items: None, shape }
    }

    /// A `[]string`.
    pub fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::new(Shape::STRING_LIST, items.into_iter().map(|item| Value::Str(item.into())).collect())
    }

    pub fn is_nil(&self) -> bool {
        self.items.is_none()
    }

    pub fn shape(&self) -> &'static Shape {
        self.shape
    }

    /// The items, which are copied only if another list shares them.
    pub fn into_vec(mut self) -> Vec<Value> {
        match self.items.as_mut().and_then(Rc::get_mut) {
            Some(items) => items.sorted.take().unwrap_or_else(|| std::mem::take(&mut items.given)),
            None => self.to_vec(),
        }
    }

    /// The same items as another Go type.
    pub fn with_shape(&self, shape: &'static Shape) -> Self {
        Self { items: self.items.clone(), shape }
    }

    /// Makes this list and all its clones read as `sorted`, which must hold the same strings.
    pub(crate) fn set_sorted(&self, sorted: &[Value]) {
        if let Some(items) = &self.items {
            items.sorted.get_or_init(|| sorted.to_vec());
        }
    }

    pub(crate) fn address(&self) -> usize {
        self.items.as_ref().map_or(0, |items| Rc::as_ptr(items).addr())
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        self.items.as_ref().map_or(&[], |items| items.sorted.get().unwrap_or(&items.given))
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self::new(Shape::LIST, items)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// A Go map with string keys, in sorted order. Clones share their entries, so a change shows through all of them.
#[derive(Clone)]
pub struct Map {
    entries: Rc<Entries>,
    shape: &'static Shape,
}

struct Entries {
    sorted: RefCell<BTreeMap<Str, Value>>,
    nil: bool,
    held: Held,
}

/// About how many bytes a map takes. Its tree allocates room for eleven entries at a time.
fn map_size(entries: usize) -> usize {
    size_of::<Entries>() + entries.next_multiple_of(11) * size_of::<(Str, Value)>()
}

impl Map {
    /// An empty `map[string]interface {}`.
    pub fn new() -> Self {
        BTreeMap::new().into()
    }

    /// A nil map: empty, but `null` in JSON and YAML. Templates cannot write to it.
    pub fn nil(shape: &'static Shape) -> Self {
        Self { entries: Rc::new(Entries { sorted: RefCell::default(), nil: true, held: Held::default() }), shape }
    }

    pub fn is_nil(&self) -> bool {
        self.entries.nil && self.is_empty()
    }

    pub fn shape(&self) -> &'static Shape {
        self.shape
    }

    /// The same map, still shared, as another Go type.
    pub fn with_shape(&self, shape: &'static Shape) -> Self {
        Self { entries: self.entries.clone(), shape }
    }

    pub fn len(&self) -> usize {
        self.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.borrow().is_empty()
    }

    #[inline]
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.borrow().get(key.as_ref()).cloned()
    }

    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.borrow().contains_key(key.as_ref())
    }

    /// Sets a key, which keeps its marks, and returns the old value.
    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) -> Option<Value> {
        let old = self.entries.sorted.borrow_mut().insert(key.into(), value.into());
        self.entries.held.resize(map_size(self.len()));
        old
    }

    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        let old = self.entries.sorted.borrow_mut().remove(key.as_ref());
        self.entries.held.resize(map_size(self.len()));
        old
    }

    /// The entries in place. Changing this map while the guard lives panics; [`Map::entries`] has no such rule.
    #[inline]
    pub fn borrow(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.entries.sorted.borrow()
    }

    /// A snapshot of the entries, sorted by key.
    pub fn entries(&self) -> Vec<(Str, Value)> {
        self.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// A new map with the same keys and values.
    pub fn shallow_copy(&self) -> Self {
        Self::from(self.borrow().clone()).with_shape(self.shape)
    }

    /// Whether both are the same map, not merely equal ones.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }

    pub(crate) fn address(&self) -> usize {
        Rc::as_ptr(&self.entries).addr()
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::Map(self.clone()).fmt(f)
    }
}

impl From<BTreeMap<Str, Value>> for Map {
    fn from(entries: BTreeMap<Str, Value>) -> Self {
        let held = Held::new(map_size(entries.len()));
        Self { entries: Rc::new(Entries { sorted: RefCell::new(entries), nil: false, held }), shape: Shape::MAP }
    }
}

impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<BTreeMap<_, _>>().into()
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        drop_flat(std::mem::take(&mut self.given));
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        drop_flat(self.sorted.take());
    }
}

/// Drops the contents of a collection on a bounded stack: a loop can nest lists as deep as it likes.
fn drop_flat<T: 'static>(contents: T) {
    const MAX_DEPTH: usize = 64;
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
        static ANY_PUT_OFF: Cell<bool> = const { Cell::new(false) };
        static PUT_OFF: RefCell<Vec<Box<dyn std::any::Any>>> = const { RefCell::new(Vec::new()) };
    }
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        ANY_PUT_OFF.set(PUT_OFF.try_with(|queue| queue.borrow_mut().push(Box::new(contents))).is_ok());
        return;
    }
    DEPTH.set(depth + 1);
    drop(contents);
    if depth == 0 && ANY_PUT_OFF.get() {
        while let Some(deeper) = PUT_OFF.with_borrow_mut(Vec::pop) {
            drop(deeper);
        }
        ANY_PUT_OFF.set(false);
    }
    DEPTH.set(depth);
}
