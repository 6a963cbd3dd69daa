//! `davit_chart`: one resource for a whole release.

use std::collections::BTreeMap;

use crate::replacing::Replaced;
use davit_marks::{Marked, Marks, child};
use davit_release::{
    CheckedPlan, Connector, Deploy, ErrorKind, Forecast, Observer, Purpose, ReleaseId, Spec, digest, is_any_live,
    prepare, text,
};
use davit_release::{DestroyPlan, Found, Vacated, check_replacement, find_release, prepare_after};
use davit_schema::{ChartOutputs, ExportRule};
use serde_json::{Value, json};

use crate::arrival::{self, is_imported};
use crate::block::Block;
use crate::call::{Call, Failure, Planned};
use crate::detail::{Detail, object_of};
use crate::private::Private;
use crate::recent::Change;
use crate::{helm_release, masking, outputs, saved_plan};

/// What an apply that has work to do may change.
const RESULTS: [&str; 12] = [
    "addresses",
    "app_version",
    "changes",
    "chart_version",
    "hook_manifests",
    "hooks",
    "notes",
    "replacements",
    "resources",
    "revision",
    "status",
    "summary",
];
/// The CLI's own error then speaks of an inconsistent plan, and the provider cannot reword it.
const STOPS_AT_DELETION: &str = "\nIf the apply would delete an object that `deletions` does not name, the CLI stops it \
    with \"inconsistent final plan\" before this release changes. Plan again then";
/// How many objects a warning lists.
const MOST_LISTED: usize = 100;

/// `state` gives the namespace where the configuration leaves it out.
pub fn spec(call: &Call<'_>, config: &Block, state: Option<&Block>) -> Result<Spec, Failure> {
    let mut inputs = config.inputs()?;
    if let Some(state) = state.filter(|state| inputs.value["namespace"].is_null() && !state.is_unknown("namespace")) {
        inputs.insert("namespace", state.get("namespace")?);
    }
    Ok(Spec { registries: call.registries(), ..helm_release::spec(inputs)? })
}

fn adopting(mut spec: Spec, prior: Option<&Block>) -> Spec {
    if prior.is_some_and(is_imported) {
        spec.inputs.adopt = Some(true);
    }
    spec
}

/// `old` is given for the create half of a replacement, which is planned while the old release still stands.
pub async fn plan(
    call: &Call<'_>,
    prior: Option<&Block>,
    proposed: Block,
    config: &Block,
    old: Option<&Replaced>,
    Private { drifted, .. }: &Private,
) -> Result<Planned, Failure> {
    let is_replacing = old.is_some();
    let (spec, mut state) = (adopting(spec(call, config, prior)?, prior), proposed);
    state.clear_write_only();
    call.set_subject(subject(&spec));
    let differs = |name: &&str| prior.is_some_and(|prior| state.get(name).ok() != prior.get(name).ok());
    let replaced: Vec<_> = ["name", "namespace"].into_iter().filter(differs).collect();
    let owner = prior.map(|prior| string(prior, "owner")).transpose()?;
    let is_same_source = !["chart", "version", "repository", "values_files"].iter().any(differs);
    let mut would_fail = false;
    let refreshed = owner.as_ref().and_then(|owner| call.refreshes().take(owner));
    let follows_refresh = refreshed.is_some();
    let plan = match call.connector().filter(|_| replaced.is_empty()) {
        Some(connector) => match preview(call, connector, spec.clone(), owner.as_deref(), old, refreshed).await {
            // A destroy plans the configuration too, and needs neither the chart nor to be the release's owner.
            Err(error)
                if prior.is_some()
                    && is_same_source
                    && matches!(error.kind, ErrorKind::Source | ErrorKind::Ownership) =>
            {
                call.report.warning(format!("an apply would fail, though a destroy would not: {error}"));
                would_fail = true;
                None
            }
            previewed => previewed?,
        },
        None => None,
    };
    let is_update = prior.is_some() && replaced.is_empty();
    if is_update {
        state.set("deletions", &outputs::deletions(plan.as_ref()).into())?;
    }
    if plan.is_none() && !would_fail && replaced.is_empty() && !is_replacing {
        let promise = if is_update { STOPS_AT_DELETION } else { "" };
        call.report.warning(format!(
            "this plan has not read the cluster, as the provider's settings are not known yet or it cannot be reached. \
             The release's objects and hooks are known only on apply{promise}"
        ));
    }
    if prior.is_none() {
        ["id", "owner", "deletions"].into_iter().for_each(|name| state.set_unknown(name));
        if config.get("namespace")?.value.is_null() {
            state.set_unknown("namespace");
        }
    }
    // Drift that is mended by hand after a plan was saved must not make the second plan an empty one.
    let has_work = |plan: &CheckedPlan| plan.has_work(owner.as_deref()) || !drifted.is_empty();
    outputs::plan_exported(&mut state, prior, plan.as_ref(), drifted)?;
    if plan.as_ref().is_none_or(has_work) || state.is_unknown("exported") {
        RESULTS.into_iter().for_each(|name| state.set_unknown(name));
        // A plan that could not look at the source keeps the stored digests, so that its apply runs no other.
        if !would_fail && replaced.is_empty() {
            saved_plan::plan_source(call, &mut state, &spec, plan.as_ref()).await?;
        }
    }
    if let Some(plan) = plan.filter(|plan| has_work(plan) || state.is_unknown("exported")) {
        let mut forecast = plan.forecast();
        forecast.resources = forecast.resources.map(|shown| arrival::aligned(prior, &plan, shown)).transpose()?;
        if prior.is_none() && plan.is_live() {
            let doubt = Some("the release that stands under this name is taken over or destroyed first".into());
            forecast = Forecast { doubt, ..Forecast::default() };
        } else if is_replacing {
            forecast.replacements = None;
        }
        if let Some(prior) = prior.filter(|_| forecast.resources.is_some()) {
            outputs::plan_addresses(&mut state, prior, &plan, drifted)?;
        }
        let (mut promised, whole) = (None, outputs::summary(call, &plan, owner.as_deref(), None));
        if forecast.resources.is_some() && !is_replacing && !plan.are_changes_open() {
            promised = outputs::summary(call, &plan, owner.as_deref(), Some(drifted));
            state.set("deletions", &outputs::deletions(Some(&plan)).into())?;
            state.set("summary", &json!(promised).into())?;
        }
        if forecast.replacements.is_some() && !plan.are_changes_open() {
            state.set("changes", &outputs::changes(call, &plan, drifted).into())?;
        }
        // Warnings come last, where a reader of a long plan finds them. The plan that an apply makes has no refresh.
        let is_repeated = follows_refresh && call.detail() == Detail::Objects;
        call.set_summary(whole.filter(|whole| is_repeated || Some(whole) != promised.as_ref()));
        promise(call, &mut state, prior, &plan, forecast)?;
        saved_plan::plan_hooks(call, &mut state, prior, &plan)?;
        // The CLI applies nothing if the plan equals the state, as when the same repair is due twice.
        if prior.is_some_and(|prior| state.is_same_as(prior)) {
            state.set_unknown("status");
        }
        // A replacement is planned while the old release stands, and `kube_version` allows a plan without the cluster.
        let is_final = !is_replacing && !plan.is_shape_unknown && !plan.spec.has_unknowns();
        if is_final && plan.spec.inputs.kube_version.is_none() {
            call.plans().keep(Change::new(config, owner.as_deref()), plan);
        }
    }
    Ok(Planned { state, replaced })
}

fn subject(spec: &Spec) -> String {
    [&spec.inputs.namespace, &spec.inputs.name].into_iter().flatten().cloned().collect::<Vec<_>>().join("/")
}

async fn preview(
    call: &Call<'_>,
    connector: &Connector,
    spec: Spec,
    owner: Option<&str>,
    old: Option<&Replaced>,
    refreshed: Option<Found>,
) -> davit_release::Result<Option<CheckedPlan>> {
    let cluster = connector.cluster_for(&spec, Purpose::StablePreview, &call.report).await?;
    if let Some((cluster, old)) = cluster.zip(old)
        && let Some(release) = ReleaseId::parse(&old.id)
    {
        check_replacement(
            cluster,
            spec.clone(),
            &release,
            &old.owner,
            |name| call.declarations().has_namespace(name),
            &call.report,
        )
        .await?;
    }
    let plan =
        match prepare_after(cluster, spec, Purpose::StablePreview, Vacated::default(), refreshed, &call.report).await {
            // What stands in the way is the old release, which is destroyed first.
            Err(error) if old.is_some() && error.kind != ErrorKind::Source && cluster.is_some() => return Ok(None),
            prepared => prepared?,
        };
    let tried_in = cluster.filter(|_| old.is_none());
    if tried_in.is_some() {
        plan.admit(owner)?;
    }
    let plan = plan.dry_run(tried_in, &call.report).await?;
    // A plan made without the cluster knows nothing of a release that exists.
    Ok(Some(plan).filter(|_| cluster.is_some() || owner.is_none()))
}

/// Fills in what the plan is sure of.
fn promise(
    call: &Call<'_>,
    state: &mut Block,
    prior: Option<&Block>,
    plan: &CheckedPlan,
    forecast: Forecast,
) -> Result<(), Failure> {
    if let Some(doubt) = &forecast.doubt {
        let objects = plan.shown_objects();
        let lines = objects.keys().take(MOST_LISTED).cloned().chain(plan.shown_hooks());
        let list: String = lines.map(|line| format!("\n  {line}")).collect();
        let (release, count, promise) =
            (&plan.release, objects.len(), if prior.is_some() { STOPS_AT_DELETION } else { "" });
        call.report.warning(format!("the objects of release {release} are known only on apply, as {doubt}. As things stand there are {count}:{list}{promise}"));
    }
    if let Some(objects) = &forecast.resources {
        let mut resources = Marked::from(arrival::detail(call, prior).of(json!(objects)));
        objects
            .iter()
            .filter(|(_, object)| object.is_none())
            .for_each(|(key, _)| resources.mark(child("", key), Marks::UNKNOWN));
        state.set("resources", &resources)?;
    }
    let (revision, is_rendered) = (&plan.revision, !plan.is_shape_unknown);
    let known = [
        ("hooks", json!(forecast.hooks)),
        ("replacements", json!(forecast.replacements)),
        ("revision", json!(forecast.revision)),
        ("notes", json!(forecast.notes)),
        ("status", json!("deployed")),
        ("chart_version", json!(is_rendered.then_some(&revision.chart_version))),
        ("app_version", json!(is_rendered.then_some(&revision.app_version))),
        ("id", json!(plan.spec.is_release_known().then(|| plan.release.to_string()))),
        ("namespace", json!(plan.spec.is_release_known().then_some(&plan.release.namespace))),
    ];
    known
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .try_for_each(|(name, value)| state.set(name, &value.into()))?;
    Ok(())
}

pub async fn apply(call: &Call<'_>, prior: Option<&Block>, mut state: Block, config: &Block) -> Result<Block, Failure> {
    let cluster = call.cluster().await?;
    let owner = prior.map(|prior| string(prior, "owner")).transpose()?;
    let plan = match call.plans().take(&Change::new(config, owner.as_deref())) {
        Some(plan) => plan,
        None => {
            let spec = adopting(spec(call, config, Some(&state))?, prior);
            let planning = async {
                let plan = prepare(Some(cluster), spec, Purpose::Apply, &call.report).await?;
                plan.admit(owner.as_deref())?;
                Ok(plan.dry_run(Some(cluster), &call.report).await?)
            };
            call.interruptible(planning).await?
        }
    };
    call.set_subject(&plan.release);
    saved_plan::settle(call, &mut state, prior, &plan).await?;
    let owner = owner.map_or_else(digest::token, Ok)?;
    let deploy = Deploy::new(plan, cluster, call.stop());
    deploy.set_owner(&owner);
    let (plan, outputs) = (&deploy.plan, deploy.finish_holding_lease(&call.report).await);
    let (outputs, lease) = outputs.map_err(|error| match prior {
        None if deploy.has_begun() => Failure(format!(
            "{error}\nThe next apply resumes what is left of the install. To remove it instead: {}",
            plan.release.uninstall_command()
        )),
        _ => error.into(),
    })?;

    let own = [
        ("resources", saved_plan::filled(&state.get("resources")?, &call.detail().of(json!(plan.shown_objects())))),
        ("addresses", saved_plan::filled(&state.get("addresses")?, &json!(outputs.addresses))),
        ("exported", saved_plan::filled(&state.get("exported")?, &json!(outputs.exported))),
        ("changes", call.detail().of_changes(json!(outputs.changes))),
        ("summary", Value::Null),
        ("deletions", Value::Null),
        ("status", json!("deployed")),
        ("id", json!(plan.release.to_string())),
        ("namespace", json!(plan.release.namespace)),
        ("owner", json!(owner)),
    ];
    for (name, value) in own.into_iter().chain(attributes(ChartOutputs { notes: plan.shown_notes(), ..outputs })) {
        if state.is_unknown(name) {
            state.set(name, &value.into())?;
        }
    }
    match lease {
        Some(lease) if prior.is_none() => call.handovers().release_after_answer(lease).await,
        Some(lease) => lease.release().await,
        None => {}
    }
    Ok(state)
}

/// `None` if nothing is left of the release.
pub async fn read(call: &Call<'_>, mut state: Block, private: &mut Private) -> Result<Option<Block>, Failure> {
    let (cluster, release) = (call.cluster().await?, release(&state)?);
    let mut refreshed = find_release(cluster, &release, false).await?;
    let mut observer = Observer::of(cluster, refreshed.history.stored.clone());
    if observer.is_unscreened()
        && let Some(masker) = masking::of_state(call, &state).await?
    {
        observer.screen(&masker);
    }
    let (found, owner) = (observer.look_at_all(&mut refreshed.objects).await?, string(&state, "owner")?);
    if is_imported(&state) && found.as_ref().is_none_or(|found| found.owner != owner) {
        let is_helms = arrival::read_helms(call, &mut state, &release, private).await?;
        if let Some(found) = &found {
            state.set("resources", &json!(found.resources).into())?;
            arrival::name_chart(&mut state, &found.chart_name, &found.outputs.chart_version)?;
        }
        return Ok((is_helms || found.is_some()).then_some(state));
    }
    let Some(found) = found else {
        // With objects but no record the resource stays, so that the plan can refuse to start afresh.
        let resources = state.get("resources")?.value;
        let objects = resources.as_object().into_iter().flatten();
        let objects: Vec<Value> = objects.filter_map(|(id, shown)| object_of(id, shown.as_str()?)).collect();
        return Ok((!observer.is_uninstalled && is_any_live(cluster, &objects, &owner).await?).then_some(state));
    };
    if found.owner != owner {
        call.report.warning(format!("release {release} has been taken over by another resource"));
        return Ok(Some(state));
    }
    private.drifted = found.drifted;
    call.refreshes().keep(owner, refreshed);
    if let Some(rules) = spec_exports(&state)? {
        let (mut exported, read) = (state.get("exported")?.value, observer.exported(&rules, &release.namespace).await?);
        // A field that is missing keeps its last value, for the sake of the resources that were made from it.
        read.into_iter().for_each(|(name, value)| exported[name] = value.into());
        state.set("exported", &exported.into())?;
    }
    let own = [("resources", call.detail().of(json!(found.resources))), ("status", json!(found.status))];
    own.into_iter().chain(attributes(found.outputs)).try_for_each(|(name, value)| state.set(name, &value.into()))?;
    Ok(Some(state))
}

fn spec_exports(state: &Block) -> Result<Option<BTreeMap<String, ExportRule>>, Failure> {
    if state.get("exports")?.value.is_null() {
        return Ok(None);
    }
    Ok(serde_json::from_value(state.inputs()?.value["exports"].take())?)
}

pub async fn plan_destroy(call: &Call<'_>, state: &Block) -> Result<Option<DestroyPlan>, Failure> {
    let (cluster, release, owner) = (call.cluster().await?, release(state)?, string(state, "owner")?);
    Ok(match is_imported(state) {
        true => DestroyPlan::read_imported(cluster, &release, &owner, &call.report).await?,
        false => DestroyPlan::read(cluster, &release, Some(&owner), Default::default(), &call.report).await?,
    })
}

pub async fn destroy(call: &Call<'_>, planned: DestroyPlan) -> Result<(), Failure> {
    Ok(planned.start(call.cluster().await?, call.stop(), &call.report).finish(&call.report).await?)
}

fn attributes(outputs: ChartOutputs) -> [(&'static str, Value); 5] {
    [
        ("addresses", json!(outputs.addresses)),
        ("app_version", json!(outputs.app_version)),
        ("chart_version", json!(outputs.chart_version)),
        ("notes", json!(outputs.notes)),
        ("revision", json!(outputs.revision)),
    ]
}

pub fn release(state: &Block) -> Result<ReleaseId, Failure> {
    let id = string(state, "id")?;
    ReleaseId::parse(&id).ok_or_else(|| Failure(format!("the id {id:?} is not of the form namespace/name")))
}

pub fn string(state: &Block, name: &str) -> Result<String, Failure> {
    Ok(text(&state.get(name)?.value, "").into())
}
