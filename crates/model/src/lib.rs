//! The trained filter: it scores, explains, takes lessons one by one, and is retrained from all.
//!
//! `docs/model.md` gives the reasons behind the kernel, and [`Tuning`] has its numbers.

mod blend;
mod class;
mod corpus;
mod cross_validation;
mod explain;
mod file;
mod fisher;
mod fit;
mod history;
mod kernel;
mod kinds;
mod layout;
mod lesson;
mod mark_names;
mod mark_search;
mod marks;
mod model;
mod private;
mod reasons;
mod retrain;
mod score;
mod settings;
pub mod sorter;
mod tables;
mod teach;
mod threshold;
mod training;
mod trust;
mod tuning;

pub use class::Class;
pub use corpus::Corpus;
pub use explain::{Explanation, Reason};
pub use kernel::Kernel;
pub use kinds::kinds_of;
pub use lesson::{Examples, Lesson, LessonId, Owner};
pub use marks::{Marks, Wrappers};
pub use model::{Assessment, Model, Summary};
pub use retrain::{Candidate, Comparison};
pub use score::{SPAM_POINTS, Score};
pub use settings::Settings;
pub use teach::OnlineModel;
pub use tuning::Tuning;
