//! Takes the messages that a client teaches through the pipeline's first steps, and hands them to the teacher.

use anyhow::Result;

use super::prepare::{Arriving, Prepared};
use super::privacy::Access;
use super::process::Pipeline;
use super::request::Request;
use crate::engine::training::changes::Learned;
use crate::features::{Login, ParsedMessage};
use crate::model::Class;

/// Someone has tried to teach a mailbox that is not theirs. It does not say whether that exists.
#[derive(Debug)]
pub struct NotAllowed;

impl std::fmt::Display for NotAllowed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("only a mailbox's owner and the mail server may teach without the password")
    }
}

impl std::error::Error for NotAllowed {}

impl Pipeline {
    /// Teaches messages as a class. Given no class, it withdraws their lessons. It fails with [`NotAllowed`]
    /// if an asker may not do that.
    pub async fn process_lessons(
        &self,
        requests: Vec<Request>,
        class: Option<Class>,
    ) -> Result<Vec<Learned>> {
        let mut batches: Vec<(Access, Vec<ParsedMessage>)> = Vec::new();
        for mut request in requests {
            // A client that teaches names its own user there, and not who sent the message.
            request.envelope.login = Login::Unknown;
            let Prepared { parsed, access, .. } =
                self.preparer.prepare(request, Arriving::No).await?;
            match batches.last_mut() {
                _ if access == Access::Denied => return Err(NotAllowed.into()),
                Some((same, parsed_messages)) if *same == access => parsed_messages.push(parsed),
                _ => batches.push((access, vec![parsed])),
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut outcomes = Vec::new();
        for (access, mut parsed_messages) in batches {
            self.lookups
                .restore(access.mailbox(), &mut Vec::from_iter(&mut parsed_messages))
                .await?;
            outcomes.extend(self.teacher.correct(access.mailbox(), parsed_messages, class).await?);
        }
        Ok(outcomes)
    }
}
