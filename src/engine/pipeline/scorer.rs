//! Scores with the live model. It records nothing, and never waits for the store.

use std::sync::Arc;

use crate::engine::directory::addresses::Directory;
use crate::engine::node::hash_key::HashKey;
use crate::engine::node::shared::Node;
use crate::engine::rules::policy::Policy;
use crate::engine::rules::section::Rules;
use crate::engine::rules::verdict::{Action, Verdict};
use crate::engine::settings::current::CurrentSettings;
use crate::engine::training::live_model::LiveModel;
use crate::features::{ParsedMessage, Sign};
use crate::model::{Explanation, Score};

/// Scores with the live model.
pub struct Scorer {
    settings: CurrentSettings,
    key: HashKey,
    directory: Arc<Directory>,
    model: Arc<LiveModel>,
}

impl Scorer {
    pub fn new(node: &Node, directory: &Arc<Directory>, model: &Arc<LiveModel>) -> Arc<Self> {
        Arc::new(Self {
            settings: node.settings.clone(),
            key: node.key.clone(),
            directory: Arc::clone(directory),
            model: Arc::clone(model),
        })
    }

    /// The rules for a recipient, who is given by an address or by a mailbox's name.
    fn policy<'a>(
        &self,
        rules: &'a Rules,
        parsed: &ParsedMessage,
        recipient: Option<&str>,
    ) -> Policy<'a> {
        let recipient = recipient.filter(|_| rules.has_narrower());
        let names =
            recipient.map(|it| self.directory.names_of(it, &parsed.message)).unwrap_or_default();
        rules.policy(names.iter().map(String::as_str))
    }

    /// Scores a message for a mailbox, or for none.
    pub fn score(&self, parsed: &ParsedMessage, mailbox: Option<&str>) -> Verdict {
        self.score_for(parsed, mailbox, mailbox.as_slice())
    }

    /// Scores a message with the weights of a mailbox or of none, under the rules of all these recipients.
    pub fn score_for(
        &self,
        parsed: &ParsedMessage,
        mailbox: Option<&str>,
        recipients: &[&str],
    ) -> Verdict {
        let (rules, mailboxes) = (&self.settings.get().rules, &self.directory.mailboxes);
        // The tokens are made first, so that the model is locked only briefly.
        let tokens = parsed.tokens(self.key.get());
        let model = &self.model.read().model;
        let assessment = model.assess(&tokens, mailboxes.owner(mailbox));
        let under =
            |recipient| self.policy(rules, parsed, recipient).verdict(parsed, model, assessment);
        let each = recipients.iter().filter(|_| rules.has_narrower()).map(|&it| under(Some(it)));
        let verdict = each.reduce(Verdict::milder).unwrap_or_else(|| under(None));
        if mailbox.is_some() || (verdict.action == Action::Accept && !verdict.greylist) {
            return verdict;
        }
        // A rescue holds for its mailbox, whoever else the message is for.
        let rescued = recipients.iter().filter_map(|&recipient| {
            let owner = mailboxes.owner(self.directory.mailbox_for(recipient).as_deref());
            let has_rescued =
                model.signs(&tokens, owner).has_any(&[Sign::Rescued, Sign::RescuedRoute]);
            let policy = || self.policy(rules, parsed, Some(recipient));
            has_rescued.then(|| policy().verdict(parsed, model, model.assess(&tokens, owner)))
        });
        rescued.fold(verdict, Verdict::milder)
    }

    /// Scores a message that one of the site's users is sending. The lists are for mail that comes in.
    pub fn score_outbound(&self, parsed: &ParsedMessage) -> Score {
        let tokens = parsed.tokens(self.key.get());
        let score = self.model.read().model.score_tokens(&tokens, None);
        Rules::default().policy([]).ruling(parsed).map_or(score, |ruling| ruling.apply(score))
    }

    /// Scores a message and says why.
    pub fn explain(&self, parsed: &ParsedMessage, mailbox: Option<&str>) -> Explanation {
        let explanation =
            self.model.read().model.explain(parsed, self.directory.mailboxes.owner(mailbox));
        self.policy(&self.settings.get().rules, parsed, mailbox).explain(parsed, explanation)
    }
}
