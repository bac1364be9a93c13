//! The large providers' IMAP servers, and what each asks of a program that logs in.
//!
//! A server is never guessed or looked up, since it gets the password.

pub(super) struct Provider {
    pub name: &'static str,
    pub host: &'static str,
    /// The domains of its addresses, with spaces between them.
    domains: &'static str,
    pub login: Login,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Login {
    Password,
    /// The account's own password is refused.
    AppPassword,
    /// IMAP is off until the user turns it on.
    OptIn,
    OAuth,
}

const fn provider(
    name: &'static str,
    host: &'static str,
    login: Login,
    domains: &'static str,
) -> Provider {
    Provider { name, host, domains, login }
}

const PROVIDERS: [Provider; 13] = [
    provider("Gmail", "imap.gmail.com", Login::AppPassword, "gmail.com googlemail.com"),
    provider(
        "Microsoft",
        "outlook.office365.com",
        Login::OAuth,
        "outlook.com outlook.de outlook.fr hotmail.com hotmail.co.uk hotmail.de hotmail.es hotmail.fr \
         hotmail.it live.com live.co.uk live.de live.fr msn.com",
    ),
    provider(
        "Yahoo",
        "imap.mail.yahoo.com",
        Login::AppPassword,
        "yahoo.com yahoo.ca yahoo.co.uk yahoo.com.br yahoo.de yahoo.es yahoo.fr yahoo.it ymail.com rocketmail.com",
    ),
    provider("AOL", "imap.aol.com", Login::AppPassword, "aol.com"),
    provider("iCloud", "imap.mail.me.com", Login::AppPassword, "icloud.com me.com mac.com"),
    provider("Fastmail", "imap.fastmail.com", Login::AppPassword, "fastmail.com fastmail.fm"),
    provider("Yandex", "imap.yandex.com", Login::AppPassword, "yandex.com yandex.ru"),
    provider("GMX", "imap.gmx.net", Login::OptIn, "gmx.net gmx.de gmx.at gmx.ch"),
    provider("GMX", "imap.gmx.com", Login::OptIn, "gmx.com"),
    provider("WEB.DE", "imap.web.de", Login::OptIn, "web.de"),
    provider("Zoho", "imap.zoho.com", Login::OptIn, "zoho.com zohomail.com"),
    provider("mailbox.org", "imap.mailbox.org", Login::Password, "mailbox.org"),
    provider("Posteo", "posteo.de", Login::Password, "posteo.de posteo.net"),
];

impl Provider {
    pub fn of_address(address: &str) -> Option<&'static Self> {
        let domain = address.rsplit_once('@')?.1.to_lowercase();
        PROVIDERS.iter().find(|provider| provider.domains.split(' ').any(|own| own == domain))
    }

    /// Finds the provider also for a customer's own domain.
    pub fn of_host(host: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.host.eq_ignore_ascii_case(host))
    }

    /// What the user has to know before they give a password.
    pub fn advice(&self) -> Option<String> {
        let advice = match self.login {
            Login::Password => return None,
            Login::AppPassword => {
                "needs an app password, which you make in the account's security settings"
            }
            Login::OptIn => {
                "allows IMAP only once you have turned it on in the web mail's settings"
            }
            Login::OAuth => {
                "takes no password over IMAP; name a command that prints an OAuth 2 access token with --token-command"
            }
        };
        Some(format!("{} {advice}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_providers_own_domain_leads_to_its_server() {
        let host = |address| Provider::of_address(address).map(|provider| provider.host);
        assert_eq!(host("Ana@GMail.com"), Some("imap.gmail.com"));
        assert_eq!(host("ana@hotmail.it"), Some("outlook.office365.com"));
        for address in ["ana@gmail.com.example", "gmail.com", "ana@", "ana@gmail.com@example.org"] {
            assert_eq!(host(address), None);
        }
    }
}
