from tasksync.fake_github.remote import *  # noqa: F403
