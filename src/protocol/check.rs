//! What `server/check` finds.

super::wire! {
    pub struct Checkup {
        pub checks: Vec<Check>,
    }

    pub struct Check {
        /// What was examined, such as `sandbox`.
        pub name: String,
        pub health: Health,
        /// What was found, and for a problem what to do about it, in lines of their own.
        pub message: String,
    }

    #[derive(Copy)]
    pub enum Health {
        Ok,
        /// It works, with less than it could.
        Warning,
        Failed,
    }
}

impl Health {
    pub fn of(self, name: &str, message: impl ToString) -> Check {
        Check { name: name.into(), health: self, message: message.to_string() }
    }
}
