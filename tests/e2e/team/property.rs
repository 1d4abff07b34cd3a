//! Drives the binary and the reference model with the same random operations, and compares them after each.
//! `WARPWEFT_TEST_SEEDS` sets how many seeds run.

use fastrand::Rng;

use super::reference::*;
use super::*;

const STEPS: usize = 200;

struct Run {
    client: Client,
    project: Project,
    reference: Reference,
    /// By the reference's index.
    threads: Vec<String>,
    rng: Rng,
}

#[test]
fn random_operations_agree_with_the_reference_model() {
    for seed in 0..setting("WARPWEFT_TEST_SEEDS", 8) {
        let project = Project::new().config(&format!(
            "[limits]\nmax_running = {MAX_RUNNING}\nmax_resident = {MAX_RUNNING}\nmax_queued = {MAX_QUEUED}\n\
             max_agents = {MAX_AGENTS}\nmax_depth = {MAX_DEPTH}\nmax_mail = {MAX_MAIL}"
        ));
        let client = project.serve();
        let threads = vec![client.start_thread()];
        let mut run =
            Run { client, project, reference: Reference::new(), threads, rng: Rng::with_seed(seed) };
        for step in 0..STEPS {
            run.operate(&format!("<seed {seed}, step {step}>"));
            run.reference.settle();
            run.compare();
        }
    }
}

impl Run {
    fn puppet(&self, agent: usize) -> Puppet {
        self.project.agent(&self.reference.members[agent].path)
    }

    fn asking(&self) -> Vec<usize> {
        (0..self.threads.len()).filter(|&it| self.reference.members[it].phase == Phase::Asking).collect()
    }

    /// Sends a request about `agent`, which must meet the reference's verdict.
    #[track_caller]
    fn expect(&self, verdict: Verdict, method: &str, agent: usize, mut params: Value) -> Option<Value> {
        println!("{method} {} {params}", self.reference.members[agent].path);
        params["threadId"] = json!(self.threads[agent]);
        let reply = self.client.try_request(method, params);
        assert_eq!(reply.as_ref().map(drop).map_err(|error| error.kind.as_str()), verdict, "{reply:?}");
        reply.ok()
    }

    fn operate(&mut self, token: &str) {
        let [agent, other] = [(); 2].map(|()| self.rng.usize(..self.threads.len()));
        let (flag, asking) = (self.rng.bool(), self.asking());
        match (self.rng.u8(..100), self.rng.choice(asking.clone())) {
            (0..15, Some(agent)) => self.finish(agent, token),
            (15..28, Some(agent)) => self.wait(agent, Some(other).filter(|&other| flag && other != agent)),
            (28..33, Some(agent)) => {
                assert_ok(&self.puppet(agent).call("list_agents", json!({})));
                self.reference.step(agent);
            }
            (..50, _) => {
                let name = self.rng.char('a'..='d').to_string();
                let verdict = self.reference.spawn(agent, &name, token, flag);
                let params =
                    json!({"taskName": name, "message": token, "forkTurns": "none", "wakeParent": flag});
                let spawned = self.expect(verdict, "agent/spawn", agent, params);
                self.threads.extend(spawned.map(|it| text(&it["agent"]["threadId"]).into()));
            }
            (50..68, _) => {
                let verdict = self.reference.send(Some(agent), other, token, flag);
                let params =
                    json!({"target": self.puppet(other).path, "message": token, "triggerTurn": flag});
                self.expect(verdict, "agent/send", agent, params);
            }
            (68..73, _) => {
                let verdict = self.reference.send(None, agent, token, flag);
                self.expect(verdict, "agent/send", agent, json!({"message": token, "triggerTurn": flag}));
            }
            (73..78, _) => {
                let verdict = self.reference.prompt_root();
                self.expect(verdict, "turn/start", 0, input("", token));
            }
            (78..83, _) => {
                self.reference.interrupt(&if flag { self.reference.subtree(agent) } else { vec![agent] });
                self.expect(Ok(()), "turn/interrupt", agent, json!({"subtree": flag}));
                self.wait_hung_up(&asking);
            }
            (83..86, _) => {
                let verdict = self.reference.close(agent);
                self.expect(verdict, "agent/close", agent, json!({}));
                self.wait_hung_up(&asking);
            }
            (86..93, _) => {
                let verdict = self.reference.reopen(agent);
                self.expect(verdict, "agent/resume", agent, json!({}));
            }
            (93..98, _) => drop(self.expect(self.reference.unload(agent), "agent/unload", agent, json!({}))),
            _ => self.restart(flag),
        }
    }

    fn wait_hung_up(&self, were_asking: &[usize]) {
        let ended = were_asking.iter().filter(|&&agent| !self.reference.is_busy(agent));
        ended.for_each(|&agent| self.puppet(agent).wait_hung_up());
    }

    fn finish(&mut self, agent: usize, token: &str) {
        let (status, reply) = match self.rng.u8(..4) {
            0 => ("errored", Reply::fail(400, token)),
            _ => ("completed", Reply::say(token)),
        };
        println!("{} is {status} with {token}", self.puppet(agent).path);
        self.puppet(agent).answer(reply);
        self.client
            .wait("turn/completed", json!({"threadId": self.threads[agent], "turn": {"status": status}}));
        self.reference.finish(agent, status, token);
    }

    fn wait(&mut self, agent: usize, target: Option<usize>) {
        let targets = Vec::from_iter(target.map(|target| self.puppet(target).path));
        println!("{} waits for {targets:?}", self.puppet(agent).path);
        begin_wait(&self.client, &self.puppet(agent), json!({"targets": targets}));
        self.reference.wait(agent, target);
    }

    fn restart(&mut self, by_kill: bool) {
        println!("restart; killed: {by_kill}");
        if by_kill {
            self.client.kill()
        } else {
            self.client.stop()
        }
        self.project.model.wait_disconnected();
        self.client = self.project.serve();
        self.reference.interrupt(&self.reference.subtree(0));
        self.expect(Ok(()), "thread/resume", 0, json!({}));
    }

    fn compare(&self) {
        for agent in self.asking() {
            assert_same_mail(&self.puppet(agent).request(), self.reference.members[agent].read.clone());
        }
        let mut agents = self.client.list("agent/list", json!({"threadId": self.threads[0], "edges": "all"}));
        agents.push(read_agent(&self.client, &self.threads[0]));
        assert_eq!(agents.len(), self.threads.len(), "a path leaked");
        let mut idle_in_memory = 0;
        for (index, member) in self.reference.members.iter().enumerate() {
            let agent = agents.iter().find(|agent| agent["threadId"] == self.threads[index]).unwrap();
            let (edge, unread) = (if member.is_closed { "closed" } else { "open" }, member.unread.len());
            assert_fits(
                agent,
                json!({"path": member.path, "status": member.status, "edge": edge, "unreadMail": unread}),
            );
            assert!(self.reference.is_open(index) || agent["loaded"] == false, "{agent}");
            idle_in_memory +=
                usize::from(index > 0 && !self.reference.is_busy(index) && agent["loaded"] == true);
        }
        assert!(idle_in_memory <= MAX_RUNNING);
        assert_fits(&status(&self.client), json!({"slotsInUse": self.reference.slots_in_use()}));
    }
}

/// Each letter is in the request once, and those of one source are in order.
fn assert_same_mail(request: &Request, mut expected: Vec<Letter>) {
    let source = |text: &str| {
        let path = text.find("/root").map_or("", |start| &text[start..]);
        path.split([']', ' ']).next().unwrap().to_owned()
    };
    let mut found = mail_in(request);
    found.sort_by_key(|text| source(text));
    expected.sort_by_key(|letter| letter.source.clone());
    let same =
        |(text, letter): (&&str, &Letter)| source(text) == letter.source && text.contains(&letter.text);
    assert!(
        found.len() == expected.len() && found.iter().zip(&expected).all(same),
        "{} read {found:#?}\nin place of {expected:#?}",
        request.agent
    );
}
