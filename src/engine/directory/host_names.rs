//! This host's names, as far as they can be had without a lookup.

use std::sync::LazyLock;

use crate::engine::settings::site::Domain;

/// Its full name if that is known, and else its short one.
pub fn host_name() -> &'static str {
    let mut names = HOST_NAMES.iter().rev().map(|Domain(name)| name.as_str());
    names.clone().find(|name| name.contains('.')).or_else(|| names.next()).unwrap_or_default()
}

/// All of them. Its own short name comes last, and before that its full ones.
pub static HOST_NAMES: LazyLock<Vec<Domain>> = LazyLock::new(|| {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    // The packaged unit hides the first.
    let node = Some(read("/proc/sys/kernel/hostname")).filter(|name| !name.is_empty());
    let node = node.unwrap_or_else(|| read("/etc/hostname")).trim().to_owned();
    let mut names = vec!["localhost".to_owned(), read("/etc/mailname")];
    // The host's full name stands beside its short one.
    for line in read("/etc/hosts").lines() {
        let listed = line.split('#').next().unwrap_or_default().split_whitespace().skip(1);
        let is_ours = |name: &&str| name.split('.').next() == Some(&node);
        if listed.clone().any(|name| name == node) {
            names.extend(listed.filter(is_ours).map(Into::into));
        }
    }
    names.into_iter().chain([node]).filter_map(|name| name.try_into().ok()).collect()
});
