//! Watches, shared by everyone who follows the same kind in the same namespace.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::discovery::Resource;
use crate::reference::escape;
use crate::transport::Request;
use crate::{ApiError, Cluster, Error, ObjectRef, items, lock, text, uid_of};

/// The server is asked to end each watch after this long. One that stays silent for longer is dead.
const WATCH_TIME: Duration = Duration::from_secs(45);
const WATCH_SLACK: Duration = Duration::from_secs(5);

/// How often subscribers read for themselves while there is no watch.
const POLL: Duration = Duration::from_secs(2);

/// How often a forbidden list or watch is tried again.
const FORBIDDEN_RETRY: Duration = Duration::from_secs(30);

/// With more workloads than this in a namespace, one watch on all its pods costs less than one for each.
const MOST_SELECTORS: usize = 12;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_EVENT: usize = 64 << 20;

/// What a subscriber is told.
pub(crate) enum Signal<'a> {
    Changed(&'a Arc<Value>),
    /// Carries the object's last state.
    Deleted(&'a Arc<Value>),
    /// Changes may have been missed.
    Gap,
}

type Callback = Arc<dyn Fn(&Signal) + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    /// Passes on changes by object name and keeps nothing, so that following one CRD does not download them all.
    Changes,
    /// Keeps every object that has an owner, and tells subscribers by the owner's uid.
    Owned,
}

/// The running feeds, by mode and path, and then by label selector.
#[derive(Default)]
pub(crate) struct Feeds(Mutex<HashMap<(Mode, String), BySelector>>);

type BySelector = HashMap<String, Weak<Feed>>;

/// Keeps a watch open, so that a later [`Cluster::track`] does not wait for it.
pub struct OpenWatch {
    _feed: Arc<Feed>,
}

/// A running watch, which stops when its last holder lets go.
pub(crate) struct Feed {
    board: Arc<Board>,
    _stop: DropGuard,
}

/// What a feed shares with its task.
struct Board {
    mode: Mode,
    subscribers: Mutex<Subscribers>,
    /// `None` until a list has succeeded.
    owned: Mutex<Option<Index>>,
    has_started: watch::Sender<bool>,
}

#[derive(Default)]
struct Subscribers {
    next_id: u64,
    by_key: HashMap<String, HashMap<u64, Callback>>,
}

#[derive(Default)]
struct Index {
    /// By the owner's uid, then by the object's.
    by_owner: HashMap<String, HashMap<String, Arc<Value>>>,
    owner_by_uid: HashMap<String, String>,
}

impl Index {
    /// Returns the uids of the owners that are affected.
    fn update(&mut self, mut object: Value, exists: bool) -> Vec<String> {
        let uid = uid_of(&object).to_owned();
        let former = self.owner_by_uid.remove(&uid);
        if let Some(former) = &former
            && let Some(siblings) = self.by_owner.get_mut(former)
        {
            siblings.remove(&uid);
            if siblings.is_empty() {
                self.by_owner.remove(former);
            }
        }
        let controller = items(&object["metadata"]["ownerReferences"]).iter().find(|it| it["controller"] == true);
        let owner = controller.filter(|_| exists).map(|owner| text(&owner["uid"]).to_owned());
        if let Some(owner) = &owner {
            if let Some(metadata) = object["metadata"].as_object_mut() {
                metadata.remove("managedFields");
            }
            self.owner_by_uid.insert(uid.clone(), owner.clone());
            self.by_owner.entry(owner.clone()).or_default().insert(uid, Arc::new(object));
        }
        former.into_iter().chain(owner).collect()
    }
}

/// Keeps a callback subscribed and its feed running.
pub(crate) struct Subscription {
    feed: Arc<Feed>,
    key: String,
    id: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let by_key = &mut lock(&self.feed.board.subscribers).by_key;
        if let Some(callbacks) = by_key.get_mut(&self.key) {
            callbacks.remove(&self.id);
            if callbacks.is_empty() {
                by_key.remove(&self.key);
            }
        }
    }
}

impl Feed {
    /// Subscribes to an object's name or, on a feed of owned objects, to an owner's uid.
    pub(crate) fn subscribe(
        self: &Arc<Feed>,
        key: &str,
        callback: impl Fn(&Signal) + Send + Sync + 'static,
    ) -> Subscription {
        let mut subscribers = lock(&self.board.subscribers);
        subscribers.next_id += 1;
        let id = subscribers.next_id;
        subscribers.by_key.entry(key.into()).or_default().insert(id, Arc::new(callback));
        Subscription { feed: self.clone(), key: key.into(), id }
    }

    /// Returns once the feed has started. From then on, subscribers get either each change or a [`Signal::Gap`].
    pub(crate) async fn started(&self) {
        // Cannot fail: `self` keeps the sender.
        let _ = self.board.has_started.subscribe().wait_for(|has_started| *has_started).await;
    }

    pub(crate) fn has_started(&self) -> bool {
        *self.board.has_started.borrow()
    }

    /// The objects that an owner controls, if they could be listed.
    pub(crate) fn owned_by(&self, owner: &str) -> Option<Vec<Arc<Value>>> {
        let owned = lock(&self.board.owned);
        Some(owned.as_ref()?.by_owner.get(owner).into_iter().flat_map(HashMap::values).cloned().collect())
    }
}

impl Board {
    /// Tells the subscribers to `key`, or all. They are called without any lock held, so they may call back.
    fn signal(&self, key: Option<&str>, signal: &Signal) {
        let callbacks: Vec<Callback> = {
            let by_key = &lock(&self.subscribers).by_key;
            match key {
                Some(key) => by_key.get(key).into_iter().flat_map(HashMap::values).cloned().collect(),
                None => by_key.values().flat_map(HashMap::values).cloned().collect(),
            }
        };
        callbacks.iter().for_each(|callback| callback(signal));
    }

    fn deliver(&self, object: Value, exists: bool) {
        if self.mode == Mode::Owned {
            let owners = lock(&self.owned).get_or_insert_default().update(object, exists);
            owners.iter().for_each(|owner| self.signal(Some(owner), &Signal::Gap));
        } else {
            let object = Arc::new(object);
            let signal = if exists { Signal::Changed(&object) } else { Signal::Deleted(&object) };
            self.signal(Some(crate::name_of(&object)), &signal);
        }
    }
}

impl Cluster {
    /// The feed that tells of changes to objects by their names.
    pub(crate) fn feed_of_changes(&self, resource: &Resource, namespace: &str) -> Result<Arc<Feed>, Error> {
        self.feed(Mode::Changes, resource, namespace, "")
    }

    /// Opens the watch on the object's kind, if that is known to be served.
    pub fn watch_ahead(&self, object: &ObjectRef) -> Option<OpenWatch> {
        let resource = self.shared.discovery.known(&object.api_version, &object.kind)?;
        Some(OpenWatch { _feed: self.feed_of_changes(&resource, self.namespace_of(object)).ok()? })
    }

    /// A feed that keeps objects by their owners, and has at least those that `selector` selects.
    pub(crate) fn feed_of_owned(
        &self,
        resource: &Resource,
        namespace: &str,
        selector: &str,
    ) -> Result<Arc<Feed>, Error> {
        self.feed(Mode::Owned, resource, namespace, selector)
    }

    fn feed(&self, mode: Mode, resource: &Resource, namespace: &str, selector: &str) -> Result<Arc<Feed>, Error> {
        let path = resource.collection(Some(namespace))?;
        let mut feeds = lock(&self.shared.feeds.0);
        let running = feeds.entry((mode, path.clone())).or_default();
        running.retain(|_, feed| feed.strong_count() > 0);
        let is_shared =
            running.contains_key("") || (running.len() >= MOST_SELECTORS && !running.contains_key(selector));
        let selector = if is_shared { "" } else { selector };
        let slot = running.entry(selector.into()).or_default();
        if let Some(feed) = slot.upgrade() {
            return Ok(feed);
        }
        let board = Arc::new(Board {
            mode,
            subscribers: Mutex::default(),
            owned: Mutex::default(),
            has_started: watch::Sender::new(false),
        });
        let stop = CancellationToken::new();
        let task = Task {
            cluster: self.in_background(),
            resource: resource.clone(),
            namespace: namespace.into(),
            path,
            query: if selector.is_empty() { String::new() } else { format!("&labelSelector={}", escape(selector)) },
            board: board.clone(),
        };
        tokio::spawn(stop.clone().run_until_cancelled_owned(task.run()));
        let feed = Arc::new(Feed { board, _stop: stop.drop_guard() });
        *slot = Arc::downgrade(&feed);
        Ok(feed)
    }
}

struct Task {
    cluster: Cluster,
    resource: Resource,
    namespace: String,
    path: String,
    query: String,
    board: Arc<Board>,
}

impl Task {
    async fn run(self) {
        // The `resourceVersion` up to which every change has been delivered.
        let mut position = None;
        let mut pause = FIRST_PAUSE;
        loop {
            let begun = Instant::now();
            let outcome = match &mut position {
                Some(position) => self.watch(position).await,
                None => match self.list().await {
                    Ok(listed) => {
                        position = Some(listed);
                        self.announce();
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            if begun.elapsed() > POLL {
                pause = FIRST_PAUSE;
            }
            match outcome {
                Err(error) if error.is_forbidden() && !self.cluster.shared.transport.is_warming_up() => {
                    self.poll(position.take().is_some()).await;
                }
                Err(Error::Api(refusal)) if refusal.code == 410 || refusal.says(&["Too large resource version"]) => {
                    position = None;
                }
                // While watching keeps failing, reads may still work.
                _ if pause >= POLL || !*self.board.has_started.borrow() => self.announce(),
                _ => {}
            }
            sleep(pause).await;
            pause = (pause * 2).min(POLL);
        }
    }

    /// Marks the feed as started, and tells subscribers that they may have missed changes, unless this is the first
    /// start of a feed of changes.
    fn announce(&self) {
        if self.board.has_started.send_replace(true) || self.board.mode == Mode::Owned {
            self.board.signal(None, &Signal::Gap);
        }
    }

    /// Stands in for a forbidden watch for a while.
    async fn poll(&self, may_list: bool) {
        let begun = Instant::now();
        while begun.elapsed() < FORBIDDEN_RETRY {
            self.announce();
            sleep(POLL).await;
            if may_list && self.board.mode == Mode::Owned {
                // A failure leaves the earlier list in place until the next round.
                let _ = self.list().await;
            }
        }
    }

    /// Returns the `resourceVersion` to watch from.
    async fn list(&self) -> Result<String, Error> {
        let cluster = self.cluster.with_patience(POLL);
        if self.board.mode == Mode::Changes {
            let page = cluster.json(&Request::get(format!("{}?limit=1", self.path))).await?;
            return Ok(text(&page["metadata"]["resourceVersion"]).into());
        }
        let (objects, position) = cluster.list_pages(&self.resource, Some(&self.namespace), &self.query).await?;
        let mut index = Index::default();
        for object in objects {
            index.update(object, true);
        }
        *lock(&self.board.owned) = Some(index);
        Ok(position)
    }

    /// Delivers events until the watch ends.
    async fn watch(&self, position: &mut String) -> Result<(), Error> {
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}{}",
            self.path,
            WATCH_TIME.as_secs(),
            escape(position),
            self.query
        );
        let mut lines = self.cluster.with_patience(POLL).lines(&Request::get(path)).await?;
        while let Ok(Some(line)) = timeout(WATCH_TIME + WATCH_SLACK, lines.next(LONGEST_EVENT)).await {
            let Ok(Value::Object(mut event)) = serde_json::from_slice(line) else {
                // The event may be truncated, or may never be readable. A 410 makes the feed list again, which recovers
                // from both.
                return Err(Error::Api(ApiError { code: 410, ..Default::default() }));
            };
            let object = event.remove("object").unwrap_or_default();
            let change = event.get("type").map(text).unwrap_or_default();
            if change == "ERROR" {
                let code = object["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                return Err(Error::Api(ApiError::from_status(code, &object)));
            }
            if let Some(reached) = object["metadata"]["resourceVersion"].as_str() {
                reached.clone_into(position);
            }
            if change != "BOOKMARK" {
                self.deliver(object, change != "DELETED");
            }
        }
        Ok(())
    }

    fn deliver(&self, object: Value, exists: bool) {
        if object["metadata"].is_object() {
            self.board.deliver(object, exists);
        }
    }
}
