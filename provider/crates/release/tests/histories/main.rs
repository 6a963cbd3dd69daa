//! Seeded histories with the real executor, against the API server that `DAVIT_TEST_KUBECONFIG` names.

mod proxy;
mod release;
mod server;

use crate::release::Release;
use crate::server::Server;

/// Histories mostly wait for controllers, so more of them run at once than there are cores.
const AT_ONCE: usize = 8;

#[test]
#[ignore = "needs a cluster; run it with `make test-histories`"]
fn the_laws_hold_in_seeded_histories() {
    let server = Server::given();
    davit_histories::check_many("API", 16, AT_ONCE, |history| Release::new(&server, history.is_by_pulumi));
}
